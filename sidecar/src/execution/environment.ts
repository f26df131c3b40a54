import { variableName } from '../../../shared/src/node/settings.js';

/** What any program may need to find its tools, its home, its language and the network. */
const ORDINARY = [
  ...['PATH', 'HOME', 'USER', 'LOGNAME', 'SHELL', 'TERM', 'TZ', 'TMPDIR', 'TMP', 'TEMP'],
  ...['LANG', 'LANGUAGE', 'LC_*', 'XDG_*', '__CF_USER_TEXT_ENCODING', 'SSH_AUTH_SOCK'],
  ...['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY', 'http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'],
  ...['SSL_CERT_FILE', 'SSL_CERT_DIR', 'NODE_EXTRA_CA_CERTS', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO'],
];

const NEVER_PASSED = ['token', 'token_file', 'agent_token', 'admin_token'].map(variableName);

const covers = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** The ordinary part of the sidecar's environment, and the variables in `names`. A closing `*` makes a prefix. */
export function cleanEnvironment(names: readonly string[] = []): Record<string, string> {
  const patterns = [...ORDINARY, ...names];
  const passed = Object.entries(process.env).filter(
    (entry): entry is [string, string] =>
      entry[1] !== undefined && !NEVER_PASSED.includes(entry[0]) && patterns.some((each) => covers(each, entry[0])),
  );
  return Object.fromEntries(passed);
}
