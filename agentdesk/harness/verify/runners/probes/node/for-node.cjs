// node's own runner. Its events pass through one stream, in the process of each test file. Listening there leaves the
// user's reporters alone, which --test-reporter would replace.
"use strict";
const { Readable } = require("stream");
const path = require("path");
const { given, hide, literal, open, twinCounter } = require("./report.cjs");

const MAX_STDERR = 4000;
const underTest = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
const isParent = underTest && !process.execArgv.some((flag) => /test-isolation=none$/.test(flag));
// What decides how a test file loads. Newer nodes also hand their children dozens of defaults.
const LOADERS = ["-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file"];
const flags = [
  ...given(process.execArgv, LOADERS).filter((flag) => !flag.includes(`=${__dirname}`)),
  ...process.execArgv.filter((flag) => /^--(experimental-(?!loader)[\w-]+|expose-gc|test-only)$/.test(flag)),
];

// Under --test, the parent hears its children's tests again. It alone knows of a file that failed to load, or crashed.
function parentListener(add) {
  const stderr = new Map();
  return ({ type, data }) => {
    if (!data.file) return;
    const file = path.resolve(data.file);
    if (type === "test:stderr") stderr.set(file, ((stderr.get(file) || "") + data.message).slice(-MAX_STDERR));
    if (type !== "test:fail" || data.nesting > 0 || path.resolve(data.name) !== file) return;
    const stack = stderr.get(file) || "";
    const [message] = /^\w*Error\b.*/m.exec(stack) || [`The file's process failed: ${data.details.error.message}`];
    add(file, [], "failed", { message, stack, argv: rerun(file, []) });
  };
}

function testListener(add) {
  const twin = twinCounter();
  const titles = [];
  let failures = []; // of the top-level test or suite that is being reported
  hide();

  return ({ type, data }) => {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") return;
    const { error, type: kind } = data.details;
    const file = (underTest ? data.file : process.argv[1]) || data.file;
    const names = [...titles.slice(0, data.nesting), data.name];
    const skipped = data.skip !== undefined || data.todo !== undefined;
    const failed = error && !skipped && !(kind === "suite" && error.failureType === "subtestsFailed");

    // A rerun must name the test() that holds a subtest, but naming a describe() would run all of it. Which of the two
    // a parent is shows only when it ends.
    for (const failure of failures.filter(({ depth }) => depth > data.nesting)) {
      failure.depth = data.nesting;
      if (kind !== "suite") failure.patterns.push(data.name);
    }
    if (failed) {
      const cause = error.cause || error;
      const stack = `${cause.stack}\n${data.file}:${data.line}`;
      const details = { twin: twin(file, names), message: String(cause.message || cause), stack };
      add(file, names, "failed", { ...details, argv: rerun(file, names), provisional: true });
      failures.push({ file, names, details, patterns: [data.name], depth: data.nesting });
    } else if (kind !== "suite" || skipped) {
      add(file, names, skipped ? "skipped" : "passed", { twin: twin(file, names), argv: rerun(file, names) });
    }
    if (data.nesting > 0) return;
    for (const { file, names, details, patterns } of failures) {
      add(file, names, "failed", { ...details, argv: rerun(file, patterns) });
    }
    failures = [];
  };
}

function rerun(file, names) {
  return [process.execPath, ...flags, "--test", ...names.map((name) => `--test-name-pattern=^${literal(name)}$`), file];
}

exports.attach = () => {
  if (process.env.NODE_TEST_CONTEXT) hide();
  const push = Readable.prototype.push;
  let hear;
  Readable.prototype.push = function (event) {
    if (event && event.type && this.constructor.name === "TestsStream") {
      try {
        hear = hear || (isParent ? parentListener : testListener)(open("node"));
        hear(event);
      } catch (error) {
        // An event of an unknown shape costs its record, never the run.
      }
    }
    return push.apply(this, arguments);
  };
};
