/** The options of each family, in the order of its probabilities. */
export interface Options {
  task_complexity: "spark" | "flow" | "forge";
  failure_related: "related" | "unrelated";
  repair_action:
    | "retry_local_repair"
    | "refresh_capsule"
    | "expand_context"
    | "run_additional_verification"
    | "escalate_reasoning"
    | "ask_human";
  completion_confidence: "complete" | "incomplete";
  finding_attention: "immediate" | "review" | "normal" | "defer";
  architecture_fallback: "authenticate" | "persist" | "respond" | "validate" | "orchestrate" | "render";
}

export type Family = keyof Options;

export interface Evidence {
  /** Any text. It is echoed in `evidenceRefs`. */
  id: string;
  kind: string;
  feature: string;
  /** A number is clamped to 0–1. */
  value: boolean | number;
}

/** What the decision is about. Other keys are allowed, and change nothing. */
export interface Context {
  files?: readonly string[];
  filePath?: string;
  message?: string;
  severity?: "info" | "low" | "medium" | "high" | "critical";
  mode?: string;
  repairRounds?: number;
  maxRepairRounds?: number;
  [key: string]: unknown;
}

export interface DecisionRequest<F extends Family = Family> {
  schema: "vg.decision.request.v1";
  decision: F;
  context: Context;
  evidence: readonly Evidence[];
  /** These four matter only to a request that Portent records. */
  id?: string;
  time?: string;
  repo?: string;
  workspace?: string;
}

export interface DecisionResult<F extends Family = Family> {
  schema: "vg.decision.result.v1";
  decision: F;
  primitive: "binary" | "choice";
  selected: Options[F];
  probabilities: { id: Options[F]; probability: number }[];
  confidence: number;
  band: "high" | "medium" | "low" | "abstain";
  /** If true, do what you would do with no answer. */
  abstain: boolean;
  reasonCodes: string[];
  evidenceRefs: string[];
  calibrationId: string;
  source: "decision";
}

/** One line of `portent packs --json`. */
export interface Pack {
  calibrationId: string;
  decision: Family;
  cases: number;
  abstains: boolean;
  bands: number[];
  bias: number[];
  features: { name: string; weights: number[] }[];
}
