// Every node process of a check loads this first. It attaches to node's own runner, jest, vitest, mocha and ava.
"use strict";
if (process.env.AGENTDESK_REPORTS) {
  for (const adapter of ["./for-node.cjs", "./for-jest.cjs", "./for-vitest.cjs", "./for-mocha.cjs", "./for-ava.cjs"]) {
    try {
      require(adapter).attach();
    } catch (error) {
      // A node that is too old for an adapter runs as it would have, unwatched.
    }
  }
}
