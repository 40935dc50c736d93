import type { DecisionRequest, DecisionResult, Family, Pack } from "./types.js";

export type * from "./types.js";

export interface LoadOptions {
  /** The output of `portent packs --json`, as text or as objects. A family with none has its seed pack. */
  packs?: string | readonly Pack[];
  /** A path, a URL, bytes or a compiled module. By default, the file beside this one. */
  wasm?: string | object;
  /** Is told the reason for each null, and for an engine that is not ready. */
  onError?: (reason: string) => void;
}

/** It never throws. */
export interface Engine {
  /** False if the module or a pack could not be loaded. Every answer is then null. */
  readonly isReady: boolean;
  /** Null for a request that is not valid. */
  decide<F extends Family>(request: DecisionRequest<F>): DecisionResult<F> | null;
  /** As `decide`, from JSON to the very bytes that `portent decide` prints. */
  decideJson(request: string): string | null;
}

/** What src/lib.rs exports. */
interface Exports {
  memory: WebAssembly.Memory;
  reserve(length: number): number;
  address(): number;
  length(): number;
  use_packs(): number;
  decide(): number;
}

/** The module said no, and is still sound. */
class Refusal extends Error {}

/** Loads the engine. It never rejects: see `isReady`. */
export async function load(options?: LoadOptions): Promise<Engine> {
  let start: (() => Exports) | undefined;
  let running: Exports | undefined;

  function failed(error: unknown): null {
    // After a trap the module's memory cannot be trusted, so the next call starts it anew.
    if (!(error instanceof Refusal)) running = undefined;
    try {
      options?.onError?.(error instanceof Error ? error.message : String(error));
    } catch {
      // A fault in the caller's own handler must not break the promise never to throw.
    }
    return null;
  }

  function answer(request: () => string): string | null {
    try {
      if (!start) throw new Refusal("the engine is not loaded");
      running ??= start();
      const json = request();
      if (typeof json !== "string") throw new Refusal("a request is an object, or for decideJson its text");
      return call(running, "decide", json);
    } catch (error) {
      return failed(error);
    }
  }

  try {
    const { packs, wasm = new URL("./decisions.wasm", import.meta.url) } = options ?? {};
    const lines = packs === undefined ? "" : linesOf(packs);
    const module = await compile(wasm);
    const instantiate = () => {
      const exports = new WebAssembly.Instance(module).exports as unknown as Exports;
      call(exports, "use_packs", lines);
      return exports;
    };
    running = instantiate();
    start = instantiate;
  } catch (error) {
    failed(error);
  }

  return {
    isReady: start !== undefined,
    decide: (request) => JSON.parse(answer(() => JSON.stringify(request, wellFormed)) ?? "null"),
    decideJson: (request) => answer(() => request),
  };
}

/** A log that was cut in the middle of an emoji is not valid text, and is no reason to refuse a request. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

function linesOf(packs: unknown): string {
  const lines = Array.isArray(packs) ? packs.map((it) => JSON.stringify(it)).join("\n") : packs;
  // `portent packs` prints nothing where it finds no data, and the seeds must not stand in unnoticed.
  if (typeof lines !== "string" || !lines.trim()) {
    throw new Refusal("packs must be the text of `portent packs --json`, or a list of its lines' objects");
  }
  return lines.trim();
}

async function compile(wasm: string | object): Promise<WebAssembly.Module> {
  if (wasm instanceof WebAssembly.Module) return wasm;
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return WebAssembly.compile(wasm as BufferSource);
  // Node cannot fetch a file, and an import of its library would trouble a browser's bundler.
  const files = globalThis.process?.getBuiltinModule?.("node:fs");
  if (files && !/^(https?|data|blob):/.test(String(wasm))) {
    return WebAssembly.compile(await files.promises.readFile(/^file:/.test(String(wasm)) ? new URL(wasm) : wasm));
  }
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`${wasm} could not be fetched: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

function call(exports: Exports, name: "use_packs" | "decide", input: string): string {
  const bytes = new TextEncoder().encode(input);
  // A call may grow the memory, which voids its old buffer, so that is looked up afterwards.
  const view = (address: number, length: number) => new Uint8Array(exports.memory.buffer, address, length);
  view(exports.reserve(bytes.length), bytes.length).set(bytes);
  const isAnAnswer = exports[name]();
  const reply = new TextDecoder().decode(view(exports.address(), exports.length()));
  if (!isAnAnswer) throw new Refusal(reply);
  return reply;
}
