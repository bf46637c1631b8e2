// The owner's credential, as `pond_common.owner` derives it: only for a server that has proved to know the owner's key.
import { createHmac, randomBytes } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { homedir, hostname } from "node:os";
import { join } from "node:path";

/** `{url, token}`. Use this url, which names the address that gave the proof: `localhost` may lead elsewhere next. */
export async function ownServer(given, signal) {
  const url = new URL(given);
  const challenge = randomBytes(16).toString("hex");
  const refused = new Error(
    `what answers at ${url.host} is not a Pond server of yours, so nothing was sent to it; ` +
      "start `pond serve`, or set POND_TOKEN to a token from `pond token create`",
  );
  if (url.protocol !== "http:") throw refused;
  const { headers, ip, port } = await challenged(url, challenge, signal);
  const key = ownerKey(); // only now, as the server makes it at the first challenge
  const run = headers["x-pond-run"];
  const sign = (...words) => createHmac("sha256", key).update(words.join("\n")).digest("hex");
  if (!key || !/^(127\.|::1$)/.test(ip)) throw refused;
  if (headers["x-pond-proof"] !== sign("server", hostname(), ip, port, run, challenge)) throw refused;
  url.hostname = ip.includes(":") ? `[${ip}]` : ip;
  return { url: url.href, token: `pond_${run}_${sign("owner", run).slice(0, 48)}` };
}

function challenged(url, challenge, signal) {
  const options = { method: "HEAD", agent: false, signal, headers: { "x-pond-challenge": challenge } };
  return new Promise((resolve, reject) => {
    const answered = (reply) => {
      const { remoteAddress, remotePort } = reply.socket;
      resolve({ headers: reply.headers, ip: remoteAddress?.replace(/^::ffff:/, ""), port: remotePort });
      reply.resume();
    };
    request(new URL("/health", url), options, answered).on("error", reject).end();
  });
}

/** A key that somebody else could have read or written counts as none. */
function ownerKey({ XDG_STATE_HOME, LOCALAPPDATA } = process.env) {
  const isWindows = process.platform === "win32";
  const usual = isWindows
    ? join(LOCALAPPDATA || join(homedir(), "AppData/Local"), "pond/state")
    : join(homedir(), ".local/state/pond");
  const file = join(XDG_STATE_HOME ? join(XDG_STATE_HOME, "pond") : usual, "owner.key");
  const access = statSync(file, { throwIfNoEntry: false });
  const isPrivate = access && (isWindows || (access.uid === process.geteuid() && !(access.mode & 0o077)));
  return isPrivate && readFileSync(file, "utf8").trim();
}
