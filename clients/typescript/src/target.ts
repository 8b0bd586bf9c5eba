// Where the server is and how to log in: from the URL, the options and the environment.

import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { checkText } from "./checks.js";
import { InvalidError, messageOf } from "./errors.js";

export interface LoginOptions {
  /** Default: the URL's, or `LEVERET_USER`. */
  user?: string;
  /** Default: the URL's, or else from `LEVERET_PASSWORD_FILE` or `LEVERET_PASSWORD`. */
  password?: string;
  /** The authorities to trust, as PEM. Default: the file `LEVERET_CA_CERT`, or Node's own. */
  caCert?: string | Buffer;
  /** A certificate to show, as PEM. Default: the file `LEVERET_CLIENT_CERT`. */
  clientCert?: string | Buffer;
  /** Its private key, as PEM. Default: the file `LEVERET_CLIENT_KEY`. */
  clientKey?: string | Buffer;
}

/** Plain data, which can pass between threads. It holds secrets: keep it in private fields. */
export interface Target {
  address: string;
  metadata: Record<string, string>;
  tls?: { ca?: string; cert?: string; key?: string };
}

const DEFAULT_URL = "http://127.0.0.1:50051";
const OTHER_PROTOCOLS: Record<string, string> = { 5671: "AMQP", 5672: "AMQP", 15672: "HTTP" };

export function resolveTarget(
  text?: string,
  options: LoginOptions = {},
  env = process.env,
): Target {
  checkText("the server's URL", text ?? "");
  const url = parseUrl((text ?? (env.LEVERET_URL || DEFAULT_URL)).trim());
  const other = OTHER_PROTOCOLS[url.port];
  if (other) {
    const advice = "this client needs the gRPC port, usually 50051";
    process.emitWarning(`the URL has the usual port for ${other}; ${advice}`, "Leveret");
  }
  const isTls = url.protocol === "https:";
  const vhost = decode("virtual host", url.pathname.slice(1)) || "/";
  const tls = {
    ca: pem(options.caCert ?? readNamedFile(env, "LEVERET_CA_CERT")),
    cert: pem(options.clientCert ?? readNamedFile(env, "LEVERET_CLIENT_CERT")),
    key: pem(options.clientKey ?? readNamedFile(env, "LEVERET_CLIENT_KEY")),
  };
  if (isTls) {
    checkTls(tls);
  } else if (Object.values(tls).some((given) => given !== undefined)) {
    throw new InvalidError(
      "a certificate is given, but the URL starts with http://, which is not encrypted; use https://",
    );
  }
  return {
    address: `${url.hostname}:${url.port || (isTls ? 443 : 80)}`,
    metadata: { "leveret-vhost": encodeURIComponent(vhost), ...authorization(url, options, env) },
    tls: isTls ? tls : undefined,
  };
}

/** No error repeats the URL, which may hold a password. */
function badUrl(problem: string): InvalidError {
  return new InvalidError(`the server's URL is not valid: ${problem}`);
}

function parseUrl(text: string): URL {
  if (!/^https?:\/\//i.test(text)) throw badUrl("it does not start with http:// or https://");
  // Otherwise the start of such a password would pass for a port, and be shown in an error.
  if (/^https?:\/\/.*[/\\?#].*@/is.test(text)) {
    throw badUrl("a / in a password must be %2F, ? %3F, # %23, \\ %5C, and an @ in a path %40");
  }
  if (/[?#]/.test(text)) throw badUrl("it has a ? or a #, which in a virtual host are %3F and %23");
  if (!URL.canParse(text)) throw badUrl("its host or its port is malformed");
  return new URL(text);
}

function decode(what: string, text: string): string {
  try {
    // As on the command line, a % that starts no escape stands for itself.
    return text.replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent);
  } catch {
    throw badUrl(`its ${what} is not UTF-8`);
  }
}

function authorization(url: URL, options: LoginOptions, env: NodeJS.ProcessEnv) {
  const [inUrl, given] = [decode("user name", url.username), options.user ?? env.LEVERET_USER];
  if (inUrl && given && inUrl !== given) {
    throw new InvalidError("the URL has one user, and the options or LEVERET_USER another");
  }
  const user = inUrl || given;
  const password =
    decode("password", url.password) ||
    options.password ||
    oneLine("LEVERET_PASSWORD_FILE", readNamedFile(env, "LEVERET_PASSWORD_FILE")) ||
    oneLine("LEVERET_PASSWORD", env.LEVERET_PASSWORD || undefined);
  if (!user && !password) return undefined;
  if (!user) throw new InvalidError("there is a password but no user; give LEVERET_USER");
  if (user.includes(":")) throw new InvalidError("a user name cannot have a colon");
  if (!password) throw new InvalidError(`there is no password for ${user}; give LEVERET_PASSWORD`);
  return { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` };
}

function readNamedFile(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  const path = env[variable];
  try {
    return path ? readFileSync(path, "utf8") : undefined;
  } catch (cause) {
    throw new InvalidError(`cannot read ${variable}: ${messageOf(cause)}`, { cause });
  }
}

/** Editors add a byte order mark and a line end, which nobody means as part of a password. */
function oneLine(source: string, text: string | undefined): string | undefined {
  const line = text?.replace(/^\uFEFF|[\r\n]+$/g, "");
  if (line === undefined || /^[^\r\n\0\uFFFD]+$/.test(line)) return line;
  throw new InvalidError(`${source} must hold a password as one line of UTF-8 text`);
}

function pem(given: string | Buffer | undefined): string | undefined {
  return given?.toString().replaceAll("\uFEFF", "");
}

/** A bad file would otherwise look like a server that cannot be reached. */
function checkTls(tls: NonNullable<Target["tls"]>): void {
  if (tls.ca !== undefined && !tls.ca.includes("-----BEGIN CERTIFICATE-----")) {
    throw new InvalidError("caCert or LEVERET_CA_CERT holds no certificate in PEM form");
  }
  if (!tls.cert !== !tls.key) {
    throw new InvalidError("a client certificate and its key must be given together");
  }
  try {
    createSecureContext(tls);
  } catch (cause) {
    throw new InvalidError(`the client certificate or its key is unusable: ${messageOf(cause)}`);
  }
}
