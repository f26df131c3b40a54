import { USER } from '../layout.js';
import { EGRESS } from './provider.js';

const PROXY_URL = `http://${EGRESS.host}:${EGRESS.port}`;
/** The sandbox's own loopback, where a task's tests start their servers. */
const DIRECT = `localhost,127.0.0.1,::1,0.0.0.0,${USER.host}`;
const JAVA_PROPERTIES = ['http', 'https']
  .map((scheme) => `-D${scheme}.proxyHost=${EGRESS.host} -D${scheme}.proxyPort=${EGRESS.port}`)
  .join(' ');

/** Each of these would be refused, and the refusal would be a warning. */
const NO_CALLS_HOME = {
  DO_NOT_TRACK: '1',
  NPM_CONFIG_UPDATE_NOTIFIER: 'false',
  PIP_DISABLE_PIP_VERSION_CHECK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  DOTNET_CLI_TELEMETRY_OPTOUT: '1',
  YARN_ENABLE_TELEMETRY: '0',
};

/** What sends common tools to the proxy. `env` is the environment that they are laid over. */
export function proxyVariables(env: Record<string, string> = {}): Record<string, string> {
  const added = (name: string, options: string): string => [env[name], options].filter(Boolean).join(' ');
  const names = ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy', 'YARN_HTTP_PROXY', 'YARN_HTTPS_PROXY'];
  return {
    ...Object.fromEntries(Object.entries(NO_CALLS_HOME).filter(([name]) => !(name in env))),
    ...Object.fromEntries(names.map((name) => [name, PROXY_URL])),
    NO_PROXY: DIRECT,
    no_proxy: DIRECT,
    NODE_USE_ENV_PROXY: '1',
    // JAVA_TOOL_OPTIONS would cover every JVM, but makes each print a line.
    GRADLE_OPTS: added('GRADLE_OPTS', JAVA_PROPERTIES),
    MAVEN_OPTS: added('MAVEN_OPTS', `${JAVA_PROPERTIES} -Daether.connector.http.useSystemProperties=true`),
  };
}
