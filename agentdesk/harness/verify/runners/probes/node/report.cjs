// Appends outcomes to a file as they happen, one JSON object a line.
"use strict";
const { openSync, readFileSync, writeSync } = require("fs"); // bound now, since tests mock fs
const path = require("path");
const { fileURLToPath } = require("url");

const MAX_MESSAGE = 4000;
const MAX_FRAMES = 50;
const reports = process.env.AGENTDESK_REPORTS;
const cwd = process.cwd();

// Takes the probes out of the environment, so that tests and what they start see the user's own.
function hide() {
  const probes = path.dirname(__dirname);
  const added = [
    ["PATH", ":", `${reports}/bin`],
    ["PYTHONPATH", ":", `${probes}/python`],
    ["NODE_OPTIONS", " ", `--require="${probes}/node/preload.cjs"`],
    ["GOFLAGS", " ", `-exec=${reports}/bin/go-exec`],
  ];
  for (const [name, separator, part] of added) {
    const rest = (process.env[name] || "").split(part + separator).join("").split(part).join("").trim();
    if (rest) process.env[name] = rest.replace(/:$/, "");
    else delete process.env[name];
  }
  const own = ["AGENTDESK_REPORTS", "AGENTDESK_PYTHON", "AGENTDESK_STAND_IN", "PERL_TEST_HARNESS_DUMP_TAP"];
  for (const name of own) delete process.env[name];
}

// Gives a function that records a test from its file and its titles, outermost first.
function open(runner) {
  const file = openSync(`${reports}/${process.pid}-${Math.random().toString(36).slice(2)}.jsonl`, "a");
  const write = (record) => writeSync(file, JSON.stringify({ runner, cwd, ...record }) + "\n");
  const repeated = ["NODE_OPTIONS", ...readFileSync(`${reports}/repeated`, "utf8").split("\n")];
  write({});
  return (testFile, titles, outcome, { stack = "", message = "", ...rest } = {}) => {
    const name = titles.map((title) => ` > ${title}`).join("");
    const failure = outcome === "failed" ? describe(message, stack) : {};
    write({ file: asPath(testFile), name, after_file: true, outcome, env: rerunEnv(repeated), ...failure, ...rest });
  };
}

function describe(message, stack) {
  const frames = [];
  for (const line of stack.split("\n")) {
    const frame = /^(?:\s+at (?:async )?(?:.*? \()?)?((?:file:\/\/)?\/.*?|[^\s:()]+\.[cm]?[jt]sx?):(\d+)(:\d+\)?)?$/.exec(line);
    if (frame && frames.length < MAX_FRAMES) frames.push(`${asPath(frame[1])}:${frame[2]}`);
  }
  return { message: message.split(/\n\s+at /)[0].slice(0, MAX_MESSAGE), frames };
}

function rerunEnv(names) {
  return Object.fromEntries(names.filter((name) => process.env[name]).map((name) => [name, process.env[name]]));
}

// Gives a function that counts how often it has seen its arguments before.
function twinCounter() {
  const counts = new Map();
  return (...parts) => {
    const key = JSON.stringify(parts);
    const count = counts.get(key) || 0;
    counts.set(key, count + 1);
    return count;
  };
}

// The values that `args` gives to these options, as --option=value.
function given(args, options) {
  return args.flatMap((arg, at) => {
    const option = arg.split("=")[0];
    if (!options.includes(option)) return [];
    return option === arg ? [arg, args[at + 1]] : [arg];
  });
}

const asPath = (file) => (file.startsWith("file:") ? fileURLToPath(file) : file);
const literal = (text) => text.replace(/[.*+?^${}()|[\]\\/]/g, "\\$&");

module.exports = { given, hide, literal, open, twinCounter };
