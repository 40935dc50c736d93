//! The columns of each table.

use super::tables::Column;
use super::tables::Shown::*;

const REPO: Column = ("REPO", "repo", Text);
const PERSONA: Column = ("PERSONA", "persona", Text);
const SYSTEM: Column = ("SYSTEM", "system", TextOr("(all)"));
const SUCCESSES: Column = ("WON", "successes", Count);
const FAILURES: Column = ("FAILED", "failures", Count);
const SUCCESS_RATE: Column = ("SUCCESS", "successRate", Percent);
const FAILURE_RATE: Column = ("FAILURE", "failureRate", Percent);
const LEVEL: Column = ("LEVEL", "expertiseLevel", Text);
const COST: Column = ("MEAN COST", "meanCostUsd", Dollars);

pub const DECISIONS: &[Column] = &[
    ("REQUEST", "requestId", Text),
    ("DECISION", "decision", Text),
    ("SELECTED", "selected", Text),
    ("SURE", "confidence", Percent),
    ("BAND", "band", Text),
    ("LABEL", "label", Text),
    REPO,
];
pub const PACKS: &[Column] = &[
    ("PACK", "calibrationId", Text),
    ("FITTED ON", "cases", CountOr("unfitted")),
    ("ABSTAINS", "abstains", Text),
    ("FEATURES", "features", Text),
];
pub const CALIBRATIONS: &[Column] = &[
    ("CALIBRATION", "calibrationId", Text),
    ("STATE", "state", Text),
    ("MADE", "time", Text),
    ("FITTED", "fitted", Text),
];
pub const FAILED_CHECKS: &[Column] = &[
    REPO,
    ("STAGE", "stage", Text),
    ("NAME", "name", Text),
    ("TIMES", "failures", Count),
    ("LAST", "lastTime", Text),
    ("MESSAGE", "message", Title),
];
pub const PROFILES: &[Column] = &[
    PERSONA,
    ("LEVEL", "overallLevel", Text),
    ("STRENGTHS", "strengths", Records),
    ("WEAKNESSES", "weaknesses", Records),
];
pub const GRAPHS: &[Column] = &[
    REPO,
    ("FILES", "files", Count),
    ("OF TESTS", "testFiles", Count),
    ("NODES", "nodes", Count),
    ("EDGES", "edges", Count),
    ("CHANGED", "changedAt", Text),
];
pub const BLAST_RADIUS: &[Column] = &[
    ("NODE", "node", Text),
    ("CHANCE", "probability", Percent),
    ("STEPS", "depth", Count),
    ("EDGE", "edge", Text),
    ("TO", "via", Text),
    ("OWNER", "owner", Text),
];
pub const WORKSPACES: &[Column] = &[
    ("WORKSPACE", "workspace", Text),
    ("EVENTS", "events", Count),
    ("OPEN ISSUES", "openIssues", Count),
    ("UNMATCHED", "unmatchedOutcomes", Count),
    ("LATEST ISSUE OR OUTCOME", "clock", Text),
];
pub const ISSUES: &[Column] = &[
    REPO,
    ("ISSUE", "issueId", Text),
    ("STATUS", "status", TextOr("unmatched")),
    ("SCORE", "overall", Score),
    SUCCESSES,
    FAILURES,
    ("CONCERNS", "concerns", Text),
    ("TITLE", "title", Title),
];
pub const FAILURE_RATES: &[Column] = &[
    REPO,
    SYSTEM,
    ("ISSUES", "issues", Count),
    SUCCESSES,
    FAILURES,
    FAILURE_RATE,
    ("AT LEAST", "failureRateLow", Percent),
    ("AT MOST", "failureRateHigh", Percent),
];
pub const PERSONAS: &[Column] = &[
    PERSONA,
    ("CHANCE", "successProbability", Percent),
    SUCCESSES,
    FAILURES,
    SUCCESS_RATE,
    COST,
    ("STATE", "state", Text),
];
pub const EFFECTIVENESS: &[Column] = &[PERSONA, REPO, SYSTEM, SUCCESSES, FAILURES, SUCCESS_RATE];
pub const BLIND_SPOTS: &[Column] = &[PERSONA, REPO, SYSTEM, SUCCESSES, FAILURES, FAILURE_RATE];
pub const SPECIALIZATION: &[Column] = &[
    PERSONA,
    REPO,
    SYSTEM,
    ("TASK", "taskType", Text),
    LEVEL,
    ("TRIED", "sampleSize", Count),
    ("RECENT", "temporalSuccessRate", Percent),
    ("STEADY", "consistencyScore", Score),
    ("SCORE", "composite", Score),
];
pub const RECOMMENDATIONS: &[Column] = &[
    PERSONA,
    ("CHANCE", "successProbability", Percent),
    ("SCORE", "weightedScore", Score),
    LEVEL,
    ("SAMPLES", "totalSamples", Count),
    ("NEW SYSTEMS", "unknownSystems", Count),
    COST,
];
pub const BASELINES: &[Column] = &[
    REPO,
    ("STAGE", "stage", Text),
    ("METRIC", "metric", Text),
    ("STATE", "state", Text),
    ("VALUES", "count", Count),
    ("USUAL", "usual", Number),
    ("LOW", "low", Number),
    ("HIGH", "high", Number),
    ("LAST", "lastValue", Number),
];
pub const EPISODES: &[Column] = &[
    REPO,
    ("STAGE", "stage", Text),
    ("METRIC", "metric", Text),
    ("EPISODE", "episode", Count),
    ("STATE", "state", Text),
    ("SEVERITY", "severity", Text),
    ("STARTED", "started", Text),
    ("VALUE", "value", Number),
    ("LIMIT", "limit", Number),
    ("USUAL", "usual", Number),
];
pub const FINDINGS: &[Column] = &[
    REPO,
    ("FINDING", "findingId", Text),
    ("SEVERITY", "severity", Text),
    ("STATUS", "status", Text),
    ("ISSUE", "issueId", Text),
    ("FILE", "filePath", Text),
    ("LINE", "line", Text),
    ("TITLE", "title", Title),
];
pub const ATTENTION: &[Column] = &[
    REPO,
    ("ISSUE", "issueId", Text),
    FAILURES,
    ("CONCERNS", "concerns", Text),
    ("TITLE", "title", Title),
];
pub const FINDING_QUEUE: &[Column] = &[
    REPO,
    ("FINDING", "findingId", Text),
    ("ATTENTION", "attention", TextOr("unsure")),
    ("SEVERITY", "severity", Text),
    ("FILE", "filePath", Text),
    ("TITLE", "title", Title),
];
pub const ITEMS: &[Column] = &[
    REPO,
    ("ITEM", "id", Text),
    ("KIND", "kind", Text),
    ("STATUS", "status", Text),
    ("SURE", "confidence", Percent),
    ("SEEN", "observationCount", Count),
    ("TITLE", "title", Title),
];
pub const MEMORY: &[Column] = &[
    REPO,
    ("STAGES", "stages", Text),
    ("SEEN", "seenCount", Count),
    ("WEIGHT", "weight", Number),
    ("PROMOTED", "promoted", Text),
    ("PATTERN", "pattern", Title),
    ("FIX", "fix", Title),
];
pub const ARCHITECTURES: &[Column] =
    &[("VERSION", "version", Count), ("MADE", "time", Text), ("SUMMARY", "summary", Title)];
pub const QUEUE: &[Column] = &[
    REPO,
    ("ISSUE", "issueId", Text),
    ("PRIORITY", "priority", Text),
    PERSONA,
    ("CHANCE", "successProbability", Percent),
    ("COST", "expectedCostUsd", Cost),
    ("VALUE", "expectedValueUsd", Dollars),
    ("TITLE", "title", Title),
];
/// These follow a column for the key.
pub const SPEND: &[Column] = &[
    ("ATTEMPTS", "attempts", Count),
    ("SOLVED", "solved", Count),
    ("COST", "costUsd", Cost),
    ("PER SOLVED", "costPerSolvedUsd", Dollars),
    ("ON FAILURES", "failedCostShare", Percent),
    ("UNPRICED", "unpricedAttempts", Count),
    ("TOKENS", "tokens", Count),
];
pub const BUDGETS: &[Column] = &[
    ("BUDGET", "name", Text),
    ("LIMIT", "limitUsd", Dollars),
    ("SPENT", "spentUsd", Dollars),
    ("RESERVED", "reservedUsd", Dollars),
    ("LEFT", "leftUsd", Dollars),
    ("UNPRICED", "unpricedAttempts", Count),
    ("UNTIL", "until", Text),
];
