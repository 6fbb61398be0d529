"""Who trusts the call's CA, and whom the gateway trusts."""

import json
import ssl

import pytest
from installed import need
from servers import FAR, curl, network
from web import NAMES, Site, make_certificate, rules_of

MOCK = {"host": "m.test", "headers": {"Content-Type": "text/html"}, "body": "<p>mocked</p>"}
CHROMIUM = "chromium --headless --no-sandbox --dump-dom"
CLIENTS = {
    "wget": "wget -qO- https://m.test/",
    "ruby": "ruby -rnet/http -e 'print Net::HTTP.get(URI(ARGV[0]))' https://m.test/",
    "php": "php -r 'readfile($argv[1]);' https://m.test/",
    "curl": "env -i curl -qsS https://m.test/",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_trusts_a_mock(jail, client):
    need(jail, client)
    assert jail.sh(CLIENTS[client], policy=network(mocks=MOCK)).clean() == MOCK["body"]


def test_the_systems_bundle_keeps_its_roots(jail):
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    outside = jail.host(f"cat {bundle}")
    jail.sh(f"cat {bundle} > copy", policy=network(mocks=MOCK)).clean()
    inside = (jail.work / "copy").read_text()
    assert inside.endswith(outside) and inside.count("BEGIN") == outside.count("BEGIN") + 1
    assert jail.host(f"cat {bundle}") == outside


def test_chromium_trusts_a_mock_an_inspected_host_and_the_ca_file(jail, site):
    need(jail, "chromium")
    frames = "<script>for (const host of ['a', 'other']) document.write(`<script src='https://${host}.test/script'><\\/script>`)</script>"
    policy = site.policy({"host": "a.test"}, mocks={**MOCK, "body": frames})
    result = jail.sh(f"HOME=/tmp/elsewhere {CHROMIUM} https://m.test/", policy=policy)
    assert result.status == 0 and sorted(request.headers["Host"] for request in site.requests) == [
        "a.test",
        "other.test",
    ]
    assert not [rule for rule, _ in rules_of(result) if rule == "network.http"]


@pytest.mark.parametrize("kept", [False, True], ids=["private", "kept"])
def test_a_chromium_that_reads_no_policy_trusts_by_nss_and_no_home_keeps_it(jail, kept):
    """Playwright's headless shell is one. Here a grant takes the policy's place."""
    need(jail, "chromium")
    top = {"filesystem": {"read": ["/etc/chromium"]}, **({"home": str(jail.outside)} if kept else {})}
    policy = json.dumps({"network": {"mocks": MOCK}, **top})
    for _ in range(1 + kept):
        result = jail.sh(
            f"! test -e /etc/chromium/policies/managed/tooljail.json && {CHROMIUM} https://m.test/", policy=policy
        )
        assert MOCK["body"] in result.clean() and result["notices"] == []
    assert not list(jail.base.glob("**/cert9.db"))


@pytest.mark.parametrize("trusted", ["intermediate", "leaf", "self-signed", "sibling"])
def test_ca_file_need_not_hold_a_root(jail, pki, serve, trusted):
    def issue(name, issuer, *extensions):
        signer = ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else []
        return make_certificate(jail.outside, name, *signer, *(word for one in extensions for word in ("-addext", one)))

    of_host = (f"subjectAltName={NAMES}", "basicConstraints=CA:FALSE")
    root = issue("root", None)
    made = {name: issue(name, root) for name in ("intermediate", "sibling")}
    made |= {"leaf": issue("leaf", made["intermediate"], *of_host), "self-signed": issue("own", None, *of_host)}
    site = Site(pki, jail.outside)
    site.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    site.context.load_cert_chain(*made["self-signed" if trusted == "self-signed" else "leaf"])
    serve(FAR, 443, site.tls)
    result = curl(jail, "https://a.test/x", policy=site.policy({"host": "a.test"}, ca_file=str(made[trusted][0])))
    if trusted == "sibling":
        assert rules_of(result) == [("network.ca_file", "GET https://a.test/x")] and site.requests == []
    else:
        assert result.clean() == "GET /x\n"
