// Claude Code, switched to a cloud. Inside, it is told to leave signing in to the gateway.
import { GATEWAY_URL, type Upstream } from '../../../sandbox/network/provider.js';
import { isOn, notSignedIn, type Outside, routesTo, type Variables } from './access.js';
import { awsLogin } from './aws-login.js';
import { googleLogin, vertexOrigin } from './google-login.js';
import { bearer, inHeader, type Login } from './logins.js';

/** A way to Claude's models, and the variables that make the CLI take it. */
export interface ClaudeWay extends Upstream {
  env: Variables;
}

export const MESSAGES = /^POST \/v1\/messages(?:\/count_tokens)?$/;
const BEDROCK_MODELS = /^POST \/model\/[^/]+\/(?:invoke|invoke-with-response-stream|count-tokens)$/;
const BEDROCK_PROFILES = /^GET \/inference-profiles(?:\/[^/]+)?$/;
const VERTEX_MODELS =
  /^POST \/projects\/([^/]+)\/locations\/([a-z\d-]{2,40})\/publishers\/anthropic\/models\/[^/:%]+:(?:rawPredict|streamRawPredict)$/;

function bedrock(outside: Outside): ClaudeWay {
  const { env, logins } = outside;
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1';
  const at = (host: string, routes: RegExp): Upstream['locate'] =>
    routesTo(
      env.ANTHROPIC_BEDROCK_BASE_URL || `https://${host}.${region}.amazonaws.com`,
      'ANTHROPIC_BEDROCK_BASE_URL',
      routes,
    );
  const [models, profiles] = [at('bedrock-runtime', BEDROCK_MODELS), at('bedrock', BEDROCK_PROFILES)];
  const token = env.AWS_BEARER_TOKEN_BEDROCK;
  const ownLogin = token ? logins.fixed(bearer(token)) : awsLogin(outside, region);
  return {
    locate: (route) => models(route) ?? profiles(route),
    authorize: isOn(env.CLAUDE_CODE_SKIP_BEDROCK_AUTH) ? gatewayLogin(outside) : ownLogin,
    env: {
      CLAUDE_CODE_USE_BEDROCK: '1',
      CLAUDE_CODE_SKIP_BEDROCK_AUTH: '1',
      ANTHROPIC_BEDROCK_BASE_URL: GATEWAY_URL,
      AWS_REGION: region,
    },
  };
}

function vertex(outside: Outside): ClaudeWay {
  const { env } = outside;
  const project = env.ANTHROPIC_VERTEX_PROJECT_ID || env.GOOGLE_CLOUD_PROJECT || env.GCLOUD_PROJECT;
  if (!project) throw notSignedIn('In a sandbox, Claude Code on Vertex AI needs ANTHROPIC_VERTEX_PROJECT_ID.');
  const named = Object.entries(env).filter(([name]) => name.startsWith('VERTEX_REGION_'));
  const region = env.CLOUD_ML_REGION || 'us-east5';
  const regions = [region, ...named.map(([, each]) => each)];
  return {
    locate(route): URL | undefined {
      const [, asked, location = ''] = VERTEX_MODELS.exec(route) ?? [];
      if (asked !== project || !regions.includes(location)) return undefined;
      const base = env.ANTHROPIC_VERTEX_BASE_URL || `${vertexOrigin(location)}/v1`;
      return routesTo(base, 'ANTHROPIC_VERTEX_BASE_URL', VERTEX_MODELS)(route);
    },
    authorize: isOn(env.CLAUDE_CODE_SKIP_VERTEX_AUTH) ? gatewayLogin(outside) : googleLogin(outside),
    env: {
      CLAUDE_CODE_USE_VERTEX: '1',
      CLAUDE_CODE_SKIP_VERTEX_AUTH: '1',
      ANTHROPIC_VERTEX_BASE_URL: GATEWAY_URL,
      ANTHROPIC_VERTEX_PROJECT_ID: project,
      CLOUD_ML_REGION: region,
    },
  };
}

function foundryLogin(outside: Outside): Upstream['authorize'] {
  const { env, logins } = outside;
  if (env.ANTHROPIC_FOUNDRY_AUTH_TOKEN) return logins.fixed(bearer(env.ANTHROPIC_FOUNDRY_AUTH_TOKEN));
  if (env.ANTHROPIC_FOUNDRY_API_KEY) return logins.fixed(inHeader('x-api-key', env.ANTHROPIC_FOUNDRY_API_KEY));
  if (isOn(env.CLAUDE_CODE_SKIP_FOUNDRY_AUTH)) return gatewayLogin(outside);
  const az = 'az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken -o tsv';
  const fetch = async (): Promise<Login> => logins.shortLived(bearer(await logins.printedBy('az', az.split(' '), env)));
  return logins.fetched('az', fetch);
}

function foundry(outside: Outside): ClaudeWay {
  const { ANTHROPIC_FOUNDRY_BASE_URL: base, ANTHROPIC_FOUNDRY_RESOURCE: resource } = outside.env;
  const ofResource = resource ? `https://${resource}.services.ai.azure.com/anthropic` : '';
  return {
    locate: routesTo(base || ofResource, 'ANTHROPIC_FOUNDRY_BASE_URL', MESSAGES),
    authorize: foundryLogin(outside),
    env: { CLAUDE_CODE_USE_FOUNDRY: '1', CLAUDE_CODE_SKIP_FOUNDRY_AUTH: '1', ANTHROPIC_FOUNDRY_BASE_URL: GATEWAY_URL },
  };
}

/** For a user who has a gateway of their own in front of the cloud. */
function gatewayLogin({ env, logins }: Outside): Upstream['authorize'] {
  return env.ANTHROPIC_AUTH_TOKEN ? logins.fixed(bearer(env.ANTHROPIC_AUTH_TOKEN)) : logins.fixed();
}

const WITHOUT_A_WAY = [
  'CLAUDE_CODE_USE_MANTLE',
  'CLAUDE_CODE_USE_ANTHROPIC_AWS',
  'CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD',
];

/** Nothing if it is switched to none. */
export function cloudWay(outside: Outside): ClaudeWay | undefined {
  const { env } = outside;
  const unknown = WITHOUT_A_WAY.find((name) => isOn(env[name]));
  if (unknown) throw notSignedIn(`${unknown} does not work in a sandbox. Give the runner "sandbox: false".`);
  if (isOn(env.CLAUDE_CODE_USE_BEDROCK)) return bedrock(outside);
  if (isOn(env.CLAUDE_CODE_USE_VERTEX)) return vertex(outside);
  return isOn(env.CLAUDE_CODE_USE_FOUNDRY) ? foundry(outside) : undefined;
}
