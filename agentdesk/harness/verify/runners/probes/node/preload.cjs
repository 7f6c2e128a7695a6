// Every node process of a check loads this first. It attaches to node's own runner, jest and vitest.
"use strict";
if (process.env.AGENTDESK_REPORTS) {
  for (const adapter of ["./for-node.cjs", "./for-jest.cjs", "./for-vitest.cjs"]) {
    try {
      require(adapter).attach();
    } catch (error) {
      // A node that is too old for an adapter runs as it would have, unwatched.
    }
  }
}
