# Runs tooljail's shipped suite, and yours, on each push. See tooljail-test(5).
#
# Copy this file to .github/workflows/. Under Settings, Secrets and variables, Actions, set two variables:
#   TOOLJAIL_GIT_URL  the repository that you get tooljail from
#   TOOLJAIL_REF      a commit's full hash, a tag or a branch; without it, the repository's HEAD
name: tooljail test

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  POLICY: default # or your own, as in ./tooljail/policy.yaml
  SUITES: tooljail/suites # the directory of your own suites, if there is one

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build and install tooljail
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.TOOLJAIL_GIT_URL }}
          REF: ${{ vars.TOOLJAIL_REF }}
        run: |
          git init --quiet tooljail
          cd tooljail
          git fetch --depth 1 -- "${URL:?set the repository variable TOOLJAIL_GIT_URL}" "${REF:-HEAD}"
          git checkout --quiet FETCH_HEAD
          tools/setup
          meson setup build/release --prefix /usr/local
          ninja -C build/release
          sudo meson install -C build/release --no-rebuild

      # Ubuntu 24.04 keeps user namespaces from programs that have no AppArmor profile.
      - name: Let tooljail make user namespaces
        shell: bash
        run: |
          tooljail doctor --apparmor-profile | sudo tee /etc/apparmor.d/usr.local.bin.tooljail
          sudo apparmor_parser --replace /etc/apparmor.d/usr.local.bin.tooljail
          tooljail doctor

      - name: Does the jail hold on this host, under our policy?
        run: tooljail test -p "$POLICY" --junit "$RUNNER_TEMP/tooljail-shipped.xml"

      - name: Do our tools stay inside it?
        if: ${{ !cancelled() && hashFiles(format('{0}/*.yaml', env.SUITES)) != '' }}
        run: tooljail test --junit "$RUNNER_TEMP/tooljail-own.xml" "$SUITES"/*.yaml

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tooljail-test
          path: ${{ runner.temp }}/tooljail-*.xml
