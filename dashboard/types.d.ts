import type { components } from "./openapi.d.ts";

declare global {
  /** The API's own schemas, so that the type checker holds the pages to them. */
  type Api = components["schemas"];
  type Paged<T> = { items: T[]; total: number; limit: number; offset: number };
  type Child = Node | string | number | null | undefined | false | Child[];
  type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
  type Query = Record<string, string | string[] | number | null | undefined>;
  type Filters = Record<string, string>;

  /** What an assessment rested on. The API leaves its shape open. */
  type Evidence = {
    forecast?: { persona: string; successProbability: number; effects: { evidence: string; change: number }[] } | null;
    mentions?: { system: string; written: string; way: string; confidence: number }[];
    blastRadius?: Reached[];
    history?: { system: string; successes: number; failures: number; issues: number }[];
    model?: string | null;
  };
  type Reached = { node: string; via: string; probability: number; edge: string; isTest: boolean };
}
