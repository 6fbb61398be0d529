"""The caller's toolchain and settings, as `caller_env`. The service may be another's, so no credential is sent."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Sequence

# What the policy `default` inherits or passes.
NAMES = """
PATH LANG LANGUAGE LC_* TERM TZ VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT M2_HOME MAVEN_HOME GRADLE_HOME DOTNET_ROOT
ANDROID_HOME GEM_HOME GEM_PATH PNPM_HOME PYTHONHOME PYTHONPATH NODE_PATH RUBYLIB PERL5LIB CLASSPATH CPATH
C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH MANPATH LOCPATH
TERMINFO SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PHPRC PHP_INI_SCAN_DIR
BASH_ENV GIT_TEMPLATE_DIR GIT_EXEC_PATH GIT_SSL_CAINFO *_VERSION *FLAGS *_OPTS *_OPTIONS *_COLOR *_COLORS
*_TELEMETRY_* DO_NOT_TRACK CI DEBUG COLORTERM COLUMNS LINES EDITOR VISUAL PAGER LESS SHELL EMAIL SOURCE_DATE_EPOCH
POSIXLY_CORRECT TIME_STYLE QUOTING_STYLE CC CXX AR LD FC CMAKE_* CTEST_* OMP_* npm_config_* NPM_CONFIG_*
pnpm_config_* YARN_* COREPACK_* NODE_* NVM_* HUSKY* PLAYWRIGHT_* PUPPETEER_* CHROME_BIN PYTHON* PYTEST_* PIP_* UV_*
POETRY_* CONDA_* VIRTUAL_ENV_* PYENV_* PRE_COMMIT_* SKIP DJANGO_SETTINGS_MODULE CARGO_* RUST* CGO_* GO111MODULE GOOS
GOARCH GOAMD64 GOBIN GODEBUG GOEXPERIMENT GOMAXPROCS GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE
GOTOOLCHAIN GOWORK MAVEN_ARGS RUBYOPT RAILS_ENV RACK_ENV APP_ENV BUNDLE_DEPLOYMENT BUNDLE_FROZEN BUNDLE_GEMFILE
BUNDLE_JOBS BUNDLE_PATH BUNDLE_WITH BUNDLE_WITHOUT PERL5OPT COMPOSER_* MISE_* ASDF_* PGHOST PGPORT PGUSER PGDATABASE
PGTZ PGCLIENTENCODING GIT_AUTHOR_* GIT_COMMITTER_* GIT_*EDITOR GIT_PAGER GIT_*_NOSYSTEM GIT_*_PATHSPECS
GIT_DEFAULT_* GIT_DIFF_* GIT_LFS_* GIT_MERGE_* GIT_NOTES_* GIT_NO_* GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
GIT_NAMESPACE GIT_CEILING_DIRECTORIES GIT_ALLOW_PROTOCOL GIT_EXTERNAL_DIFF GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT
GIT_SSH GIT_SSH_COMMAND GIT_SSH_VARIANT
""".split()
INHERITED = re.compile("|".join(map(fnmatch.translate, NAMES)))

_WORD = (
    r"(?:(?<![a-z])(?:o?auth|authorization|bearer|cookies?|creds|headers?|jwt|key(?:s|file|ring)?|login|otp|pass|pat"
    r"|pwd?|sig|signature|username|proxy|proxies)|(?:access|api|private|secret)key|credentials?|passphrase|passwd"
    r"|passwords?|secrets?|tokens?|https?proxy)(?![a-z])"
)
SECRET_NAME = re.compile(_WORD, re.IGNORECASE)
SECRET_SETTING = re.compile(rf"""{_WORD}[\w.-]{{0,64}}["' \t]*[=:]|(?:^|\s)-[\w.-]{{0,64}}{_WORD}""", re.IGNORECASE)
SECRET_TEXT = re.compile(
    r"(?<![\w.-])(?:gh[posur]_|github_pat_|glpat-|gldt-|pypi-AgE|sk-|sk_live_|xox[bp]-|A[KS]IA|AIza|eyJ|rubygems_)[\w.-]{16}"
    r"|PRIVATE KEY|Bearer |://\S*/t/|://[^\s/]*:[^\s/]*[^\s/\d][^\s/]*/\S*@"
)
URL_USER = re.compile(r"(?<!ssh)://[^\s/]*@|://[^\s/:@]*:[^\s/]*@")
USED = re.compile(r"""(?:\$\{?|env\.|environ(?:\[|\.get\()["']|ENV(?:\[["']|\{)|getenv\(["']|printenv )(\w+)""")


def _words(text: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", text)


def _inherited(name: str, value: str) -> str | None:
    if not INHERITED.match(name) or (name not in NAMES and SECRET_NAME.search(_words(name))):
        return None
    value = URL_USER.sub("://", value)
    # A list of directories may have any word before a colon.
    is_setting = not value.startswith("/") or "=" in value or " -" in value
    is_secret = SECRET_TEXT.search(value) or (is_setting and SECRET_SETTING.search(_words(value)))
    is_utf8 = not re.search("[\ud800-\udfff]", name + value)
    return value if is_utf8 and not is_secret else None


def caller_env(argv: Sequence[str]) -> dict[str, str]:
    """Of a variable that the command uses and does not get, only the name is sent, for the notice."""
    variables = {name: "" for word in argv for name in USED.findall(word) if name in os.environ}
    for name, value in os.environ.items():
        if (inherited := _inherited(name, value)) is not None:
            variables[name] = inherited
    return variables
