// ava takes no reporters, so this listens to the messages that its workers send to its main process.
"use strict";
const { ChildProcess } = require("child_process");
const { Worker } = require("worker_threads");
const { given, hide, open } = require("./report.cjs");

const script = process.argv[1] || "";
const command = [process.execPath, script, ...given(process.argv, ["--config", "--node-arguments", "-T", "--timeout"])];
const FAILURES = ["test-failed", "hook-failed", "uncaught-exception", "unhandled-rejection", "internal-error"];

function record(add, { type, testFile, title, err = {}, skip, todo, knownFailing }) {
  const titles = title ? [title] : [];
  if (type === "selected-test" && (skip || todo)) add(testFile, titles, "skipped");
  if (type === "test-passed") add(testFile, titles, knownFailing ? "skipped" : "passed");
  if (!FAILURES.includes(type)) return;
  const details = (err.formattedDetails || err.values || []).flatMap(({ label, formatted }) => [label, formatted]);
  const message = [err.message, ...details].filter(Boolean).join("\n") || err.formattedError || "";
  const stack = `${err.source ? `${err.source.file}:${err.source.line}` : ""}\n${err.stack}`;
  const argv = [...command, testFile, ...(type === "test-failed" ? [`--match=${title}`] : [])];
  add(testFile, titles, "failed", { message, stack, argv });
}

exports.attach = () => {
  if (!/\/ava(\/(entrypoints\/)?cli\.m?js)?$/.test(script)) return;
  const add = open("ava");
  hide();
  for (const { prototype } of [Worker, ChildProcess]) {
    const { emit } = prototype;
    prototype.emit = function (event, message) {
      const heard = emit.apply(this, arguments); // ava's own listener adds the test's file to the message
      if (event === "message" && message && message.ava && message.ava.testFile) record(add, message.ava);
      return heard;
    };
  }
};
