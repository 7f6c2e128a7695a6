// Listens to mocha's runner. --reporter would replace the user's own.
"use strict";
const { EventEmitter } = require("events");
const { given, hide, literal, open, twinCounter } = require("./report.cjs");

const script = process.argv[1] || "";
const OPTIONS = ["--config", "-r", "--require", "--file", "-u", "--ui", "-t", "--timeout", "--loader", "--import"];
const command = [process.execPath, ...process.execArgv, script, ...given(process.argv, OPTIONS), "--exit"];

function listen(runner, add) {
  const twin = twinCounter();
  const record = (outcome) => (test, error) => {
    const file = test.file || (test.parent && test.parent.file) || "";
    const titles = test.titlePath();
    const pattern = test.type === "hook" ? literal(titles.slice(0, -1).join(" ")) : `${literal(titles.join(" "))}$`;
    const failure = error && { ...described(error), argv: [...command, `--grep=^${pattern}`, ...(file ? [file] : [])] };
    add(file, titles, outcome, { twin: twin(file, titles), ...failure });
  };
  runner.on("pass", record("passed")).on("fail", record("failed")).on("pending", record("skipped"));
}

const described = (error) => ({ message: `${error.name || "Error"}: ${error.message}`, stack: String(error.stack) });

exports.attach = () => {
  if (!/\/(_?mocha(\.js)?|mocha\/lib\/cli(\/cli\.js)?)$/.test(script)) return;
  const { emit } = EventEmitter.prototype;
  const { error: print } = console;
  let add, loading;

  // When a file does not load, mocha prints the error and exits without an event.
  const unloaded = (details) => add(loading, [], "failed", { argv: [...command, loading], provisional: true, ...details });
  console.error = function (...args) {
    const error = loading && args.find((arg) => arg instanceof Error);
    if (error) unloaded(described(error));
    return print.apply(this, args);
  };

  EventEmitter.prototype.emit = function (event, _, file) {
    const starts = event === "start" && this.runSuite;
    if (!add && (starts || event === "pre-require")) {
      add = open("mocha");
      hide();
    }
    if (event === "pre-require" && file) {
      loading = file;
      unloaded({});
    } else if (event === "post-require" && loading) {
      add(loading, [], null);
      loading = undefined;
    } else if (starts) {
      EventEmitter.prototype.emit = emit;
      listen(this, add);
    }
    return emit.apply(this, arguments);
  };
};
