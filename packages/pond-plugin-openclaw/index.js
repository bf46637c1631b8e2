// Pond's four tools in OpenClaw, each call held within its caller's session visibility.
import { accessOf, isSubagent } from "./access.js";
import { connect, TOOLS } from "./pond.js";

const UNKNOWN_CALLER = { status: "forbidden", error: "Pond cannot tell which agent and session are calling" };

export default {
  id: "pond",
  name: "Pond",
  register(api) {
    const config = api.pluginConfig ?? {};
    const pond = connect(config);
    api.on?.("gateway_stop", () => void pond.close());

    const offer = (tool) => (ctx) => {
      const access = accessOf(ctx, config);
      if (isSubagent(ctx) || (tool.name === "pond_sql" && access?.visibility !== "all")) return null;
      return {
        ...tool,
        async execute(_id, params, signal) {
          const reply = access ? await pond.call(tool, params, { scope: access.scope, signal }) : UNKNOWN_CALLER;
          const { text = JSON.stringify(reply), ...details } = reply;
          return { content: [{ type: "text", text }], details };
        },
      };
    };
    for (const tool of TOOLS) api.registerTool(offer(tool), { name: tool.name });
  },
};
