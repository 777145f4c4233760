// usage: node trace_processor.js DIRECTORY TRACE SQL
// Runs the WebAssembly build of Perfetto's trace processor, and prints the text cells of a query, one to a line.
/* eslint-env node */ /* global globalThis */
const fs = require('fs');
const vm = require('vm');
const [directory, trace, sql] = process.argv.slice(2);

function varint(number) {
  const bytes = [];
  for (; number > 127; number >>>= 7) bytes.push(number & 127 | 128);
  return Buffer.from([...bytes, number]);
}

const field = (number, bytes) => Buffer.concat([varint(number << 3 | 2), varint(bytes.length), bytes]);

// The contents of all length-delimited fields with this number. The others must be varints.
function fields(message, number) {
  let at = 0;
  function read() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (message[at] & 127) * scale;
      if (message[at++] < 128) return value;
    }
  }
  const found = [];
  while (at < message.length) {
    const [key, size] = [read(), read()];
    if ((key & 7) !== 2) continue;
    if (key >> 3 === number) found.push(message.subarray(at, at + size));
    at += size;
  }
  return found;
}

// The bundle expects to be a web worker.
Object.assign(globalThis, {
  self: globalThis, importScripts() {}, location: {href: ''}, fetch: undefined,
  XMLHttpRequest: class {
    open() {}
    send() { this.response = fs.readFileSync(`${directory}/trace_processor.wasm`); }
  },
});
vm.runInThisContext(fs.readFileSync(`${directory}/engine_bundle.js`, 'utf8'));
const replies = [];
const port = {postMessage: bytes => replies.push(Buffer.from(bytes))};
self.onmessage({data: port});

function request(method, argument, resultField, errorField) {
  port.onmessage({data: field(1, Buffer.concat([varint(2 << 3), varint(method), argument]))});
  const results = fields(Buffer.concat(replies.splice(0)), 1).flatMap(reply => fields(reply, resultField));
  for (const error of results.flatMap(result => fields(result, errorField))) {
    if (error.length) throw new Error(error.toString());
  }
  return results;
}

setTimeout(() => {
  const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
  request(APPEND, field(101, fs.readFileSync(trace)), 201, 1);
  request(FINALIZE, Buffer.alloc(0));
  const batches = request(QUERY, field(103, field(1, Buffer.from(sql))), 203, 2).flatMap(result => fields(result, 3));
  for (const cells of batches.flatMap(batch => fields(batch, 5))) {
    process.stdout.write(cells.toString().replaceAll('\0', '\n'));
  }
});
