// node's own runner. Its events pass through one stream, in the process of each test file. Listening there leaves the
// user's reporters alone, which --test-reporter would replace.
"use strict";
const { Readable } = require("stream");
const path = require("path");
const { hide, literal, open, twinCounter } = require("./report.cjs");

const isParent = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
const flags = process.execArgv.filter((flag, at, all) => {
  const isValue = /^--test-(reporter|reporter-destination|name-pattern|concurrency|timeout|shard)$/.test(all[at - 1]);
  return !isValue && !/^--test($|-(?!only))/.test(flag);
});

function listener() {
  const add = open("node");
  const twin = twinCounter();
  const titles = [];
  const suites = new Set();
  const stderr = new Map();
  // The parent hears its children's tests again. It alone knows of a file that failed to load, or crashed.
  const fromChildren = isParent && !process.execArgv.some((flag) => /test-isolation=none$/.test(flag));
  if (!fromChildren) hide();

  return ({ type, data }) => {
    if (type === "test:stderr") stderr.set(data.file, ((stderr.get(data.file) || "") + data.message).slice(-4000));
    if (type === "test:dequeue" && data.type === "suite") suites.add(data.name);
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") return;
    const error = data.details.error;
    const file = (isParent ? data.file : process.argv[1]) || data.file;
    if (fromChildren) {
      if (error && data.nesting === 0 && path.resolve(data.name) === file) {
        const stack = stderr.get(file) || stderr.get(data.name) || "";
        const message = (/^\w*Error\b.*/m.exec(stack) || [`The file failed, with exit code ${error.exitCode}.`])[0];
        add(file, [], "failed", { message, stack, argv: [process.execPath, ...flags, "--test", file] });
      }
      return;
    }
    if (data.details.type === "suite" && !data.skip && (!error || error.failureType === "subtestsFailed")) return;
    const names = [...titles.slice(0, data.nesting), data.name];
    const outcome = data.skip !== undefined || data.todo !== undefined ? "skipped" : error ? "failed" : "passed";
    add(file, names, outcome, { twin: twin(file, names), ...(outcome === "failed" && failure(data, file, names)) });
  };

  function failure(data, file, names) {
    const cause = data.details.error.cause || data.details.error;
    // A test inside test(), unlike one inside describe(), runs only if its parents match too.
    const patterns = names.filter((_, at) => at === names.length - 1 || !suites.has(names[at]));
    return {
      message: String(cause.message || cause),
      stack: `${cause.stack}\n${data.file}:${data.line}`,
      argv: [process.execPath, ...flags, "--test", ...patterns.map((n) => `--test-name-pattern=^${literal(n)}$`), file],
    };
  }
}

exports.attach = () => {
  if (process.env.NODE_TEST_CONTEXT) hide();
  const push = Readable.prototype.push;
  let hear;
  Readable.prototype.push = function (event) {
    if (event && event.type && this.constructor.name === "TestsStream") {
      try {
        hear = hear || listener();
        hear(event);
      } catch (error) {
        // An event of an unknown shape costs its record, never the run.
      }
    }
    return push.apply(this, arguments);
  };
};
