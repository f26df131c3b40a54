import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { secretSchema } from '../../../shared/src/node/settings.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { SidecarSettings } from '../settings/load.js';

function readAuthorities(path: string): string[] {
  const pem = readTextFile(path);
  try {
    new X509Certificate(pem);
  } catch {
    throw new UserError(`tls_ca: ${path} holds no certificate in PEM form`);
  }
  return [...rootCertificates, pem];
}

/** How the sidecar and the hub prove who they are. Throws a `UserError` for a missing or unreadable part. */
export class Credentials {
  /** The usual authorities and the private one, if there is a private one. */
  readonly ca?: string[];

  constructor(
    private readonly settings: Pick<SidecarSettings, 'token' | 'token_file' | 'tls_ca'>,
    private readonly onToken: (token: string) => void = () => {},
  ) {
    if (settings.tls_ca !== undefined) this.ca = readAuthorities(settings.tls_ca);
    this.token();
  }

  authorization(): string {
    return `Bearer ${this.token()}`;
  }

  /** Reads `token_file` anew each time, so that rotating a token stops no work. */
  token(): string {
    const { token_file } = this.settings;
    const token =
      token_file === undefined ? this.settings.token : secretSchema.safeParse(readTextFile(token_file)).data;
    if (token === undefined) {
      throw new UserError(
        token_file === undefined
          ? 'there is no token; make one with "muster token create", and set "token" or "token_file"'
          : `token_file: ${token_file} must hold one token and nothing else`,
      );
    }
    this.onToken(token);
    return token;
  }
}

/** Whether a connection failed because no trusted CA signed the server's certificate. */
export const hasUnknownIssuer = (error: unknown): boolean =>
  /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test((error as NodeJS.ErrnoException).code ?? '');

/** Why a connection to the hub failed, with the remedy for a certificate that is not trusted. */
export function connectionFault(error: unknown): string {
  return messageOf(error) + (hasUnknownIssuer(error) ? '; if a private CA signed the certificate, set "tls_ca"' : '');
}
