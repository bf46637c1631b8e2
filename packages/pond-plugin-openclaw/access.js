// From who is calling to what of the archive they may see. The server enforces the scope; nothing here filters.

const VISIBILITIES = ["self", "tree", "agent", "all"];

export const isSubagent = (ctx) => /(^|:)subagent:/i.test(ctx.sessionKey ?? "");

/** `{visibility, scope}`, or null for a caller that cannot be identified. */
export function accessOf(ctx, config) {
  const [, agent] = /^agent:([^:]+):./.exec(ctx.sessionKey ?? "") ?? [];
  const host = ctx.runtimeConfig ?? ctx.config;
  if (!agent || !host || (ctx.agentId && ctx.agentId.toLowerCase() !== agent.toLowerCase())) return null;

  const visibility = effectiveVisibility(ctx, host, config);
  const sources = config.sources?.length ? [config.sources].flat() : ["openclaw"];
  const scope = sources.includes("*") ? {} : { source_agents: sources };
  if (visibility === "self") scope.projects = [ctx.sessionKey];
  else if (visibility === "tree") Object.assign(scope, { projects: [ctx.sessionKey], spawned: true });
  else if (visibility !== "all" || !reachesEveryAgent(host)) scope.project_prefixes = [`agent:${agent}:`];
  return { visibility, scope };
}

function effectiveVisibility(ctx, host, config) {
  const configured = host.tools?.sessions?.visibility ?? "all"; // OpenClaw's own default
  if (!VISIBILITIES.includes(configured) || configured === "self") return "self";
  const sandboxed = ctx.sandboxed && host.agents?.defaults?.sandbox?.sessionToolsVisibility !== "all";
  const inGroup = ctx.messageChannel || /:(group|channel|direct|dm):/.test(ctx.sessionKey);
  return sandboxed || (inGroup && config.groupSessions !== "inherit") ? "tree" : configured;
}

function reachesEveryAgent(host) {
  const { enabled, allow } = host.tools?.agentToAgent ?? {};
  return enabled === true && (!allow?.length || allow.includes("*"));
}
