// The caller's toolchain and settings, as `caller_env`. The service may be another's, so no credential is sent.

/** What the policy `default` inherits or passes. */
const NAMES = `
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
`
  .trim()
  .split(/\s+/);
const INHERITED = new RegExp(`^(?:${NAMES.join("|").replaceAll("*", ".*")})$`);

const WORD =
  "(?:(?<![a-z])(?:o?auth|authorization|bearer|cookies?|creds|headers?|jwt|key(?:s|file|ring)?|login|otp|pass|pat" +
  "|pwd?|sig|signature|username|proxy|proxies)|(?:access|api|private|secret)key|credentials?|passphrase|passwd" +
  "|passwords?|secrets?|tokens?|https?proxy)(?![a-z])";
const SECRET_NAME = new RegExp(WORD, "i");
const SECRET_SETTING = new RegExp(String.raw`${WORD}[\w.-]{0,64}["' \t]*[=:]|(?:^|\s)-[\w.-]{0,64}${WORD}`, "i");
const TOKEN =
  /(?<![\w.-])(?:gh[posur]_|github_pat_|glpat-|gldt-|pypi-AgE|sk-|sk_live_|xox[bp]-|A[KS]IA|AIza|eyJ|rubygems_)[\w.-]{16}/;
const SECRET_TEXT = /PRIVATE KEY|Bearer |:\/\/\S*\/t\/|:\/\/[^\s/]*:[^\s/]*[^\s/\d][^\s/]*\/\S*@/;
const URL_USER = /(?<!ssh):\/\/[^\s/]*@|:\/\/[^\s/:@]*:[^\s/]*@/g;
const USED = /(?:\$\{?|env\.|environ(?:\[|\.get\()["']|ENV(?:\[["']|\{)|getenv\(["']|printenv )(\w+)/g;

/** @param {string} text */
const words = (text) => text.replace(/(?<=[a-z])(?=[A-Z])/g, "_");

/** @param {string} name @param {string} given */
function inherited(name, given) {
  if (!INHERITED.test(name) || (!NAMES.includes(name) && SECRET_NAME.test(words(name)))) return undefined;
  const value = given.replace(URL_USER, "://");
  // A list of directories may have any word before a colon.
  const isSetting = !value.startsWith("/") || /=| -/.test(value);
  const isSecret = TOKEN.test(value) || SECRET_TEXT.test(value) || (isSetting && SECRET_SETTING.test(words(value)));
  return isSecret || value.includes("\ufffd") ? undefined : value;
}

/**
 * Of a variable that the command uses and does not get, only the name is sent, for the notice.
 * @param {readonly string[]} argv
 */
export function callerEnv(argv) {
  const used = new Set(Array.from(String(argv).matchAll(USED), (match) => match[1]));
  /** @type {Record<string, string | undefined>} */
  const variables = {};
  for (const [name, value = ""] of Object.entries(process.env))
    variables[name] = inherited(name, value) ?? (used.has(name) ? "" : undefined);
  return variables;
}
