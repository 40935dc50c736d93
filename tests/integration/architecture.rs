//! Layers: deriving them, holding a diff to them, and changing them on purpose.

use std::process::Command;

use serde_json::json;

use crate::support::checkout::Checkout;
use crate::support::command::{Ran, Shell, pipe};
use crate::support::reviewer::{adding, reviewer, shell_with};
use crate::support::{assert_has, column, parse_lines};

/// The API rests on the core, and that on the store, which has one stray import of the core.
fn layered() -> Checkout {
    Checkout::of(&[
        ("app/__init__.py", ""),
        ("app/api/cart.py", "from app.core.total import total\ndef view(): ...\n"),
        ("app/api/misc.py", "def ping(): ...\n"),
        ("app/core/total.py", "from app.store.rows import load\ndef total(): ...\n"),
        ("app/core/tax.py", "import app.store.rows\n"),
        ("app/core/units.py", ""),
        ("app/store/rows.py", "def load(): ...\n"),
        ("app/store/old.py", "import app.core.units\n"),
        ("app/mail/send.py", ""),
        ("tests/test_rows.py", ""),
    ])
    .committed()
}

fn built(shell: Shell, checkout: &Checkout) -> Shell {
    shell.ingest(&checkout.events());
    shell.text("architecture build");
    shell
}

fn validate(shell: &Shell, checkout: &Checkout, flags: &str) -> (i32, Vec<String>) {
    let Ran { status, stdout, stderr } =
        shell.run(&format!("architecture validate {}{flags}", checkout.flags()));
    (status, if status > 1 { stderr } else { stdout }.lines().map(Into::into).collect())
}

#[test]
fn layers_and_their_directions_come_from_the_graph_and_an_analyst_adds_patterns() {
    let checkout = layered();
    let shell = built(shell_with(&reviewer(), ""), &checkout);
    let model = shell.rows("architecture show").remove(0);
    let layers = model["layers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["role"], it["uses"]]));
    assert_eq!(
        json!(Vec::from_iter(layers)),
        json!([
            ["__init__", null, []],
            ["api", "respond", ["core"]],
            ["core", null, ["store"]],
            ["mail", null, []],
            ["store", "persist", []]
        ])
    );
    assert_eq!(model["patterns"], json!(["Ports and adapters"]));
    assert_eq!(validate(&shell, &checkout, ""), (0, vec![]));
    assert_has(&validate(&shell, &checkout, " --all").1.concat(), "app/store/old.py:1: error");
    assert_has(&shell.run("architecture build").stderr, "evolve it");
}

#[test]
fn an_import_that_runs_the_wrong_way_is_caught_at_its_line_until_it_is_intended() {
    let checkout = layered();
    let shell = built(Shell::with_programs(), &checkout);
    checkout.write(
        "app/store/rows.py",
        "import os\n\nfrom app.api.misc import ping\nimport app.mail.send\ndef load(): ...\n",
    );
    checkout.write("tests/test_rows.py", "import app.api.cart\n");
    let wrong = "app/store/rows.py:3: error: It imports app/api/misc.py, but api rests on store, so store may not import it. [forbidden-import]";
    assert_eq!(validate(&shell, &checkout, ""), (1, vec![wrong.into()]));
    let sarif = parse_lines(&validate(&shell, &checkout, " --sarif --json").1[0]).remove(0);
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        json!([
            result["ruleId"],
            result["level"],
            result["locations"][0]["physicalLocation"]["region"]
        ]),
        json!(["forbidden-import", "error", { "startLine": 3 }])
    );

    shell.text("architecture evolve Pings --place ping:app/api/misc.py");
    assert_eq!(validate(&shell, &checkout, ""), (0, vec![]));
    shell.text("architecture evolve Quiet --forbid store:mail");
    assert_has(
        &validate(&shell, &checkout, "").1.concat(),
        "rows.py:4: error: It imports app/mail/send.py, but store may not import mail.",
    );
    assert_has(
        &shell.run("architecture evolve Slip --allow store:mial").stderr,
        "there is no layer \"mial\"",
    );
    assert_eq!(column(&shell.rows("architecture history"), "summary")[..2], ["Quiet", "Pings"]);
}

#[test]
fn a_new_cycle_is_caught_and_an_old_one_is_not_even_when_its_file_moves() {
    let checkout = layered();
    let shell = built(Shell::with_programs(), &checkout);
    checkout.write("app/core/tax.py", "import app.core.units\n# Rates\n# by\n# country\n");
    checkout.write("app/core/units.py", "\nimport app.core.tax\n");
    let cycle = "app/core/tax.py:1: error: It closes a cycle: app/core/tax.py → app/core/units.py → app/core/tax.py. [new-cycle]";
    assert_eq!(validate(&shell, &checkout, ""), (1, vec![cycle.into()]));
    checkout.git("commit -qam cycle");
    assert_eq!(validate(&shell, &checkout, " --base HEAD~1").0, 1);
    checkout.git("mv app/core/tax.py app/core/vat.py");
    checkout.write("app/core/units.py", "\nimport app.core.vat\n");
    assert_eq!(validate(&shell, &checkout, ""), (0, vec![]));
    checkout.git("mv app/api/cart.py app/store/cart.py");
    assert_has(&validate(&shell, &checkout, "").1.concat(), "app/store/cart.py:1: error");
}

#[test]
fn a_diff_need_not_be_applied_and_a_file_in_no_layer_is_placed_by_the_decision() {
    let checkout = layered();
    let shell = built(Shell::with_programs(), &checkout);
    shell.write(
        "a.diff",
        adding(
            "app/ledger.py",
            "import sqlite3\nimport app.mail.send\nimport app.core.tax\ndef save(): ...\n",
        ) + &adding("app/odd.py", "import app.api.cart"),
    );
    let (status, lines) = validate(&shell, &checkout, " --diff a.diff --json");
    let validation = parse_lines(&lines[0]).remove(0);
    assert_eq!(
        validation["placements"],
        json!([
            { "filePath": "app/ledger.py", "role": "persist", "isDecided": true, "layer": "store" },
            { "filePath": "app/odd.py", "role": null, "isDecided": true, "layer": null },
        ])
    );
    assert_eq!(
        json!([
            status,
            validation["violations"][0]["severity"],
            validation["violations"][0]["line"]
        ]),
        json!([0, "medium", 3])
    );
    shell.write(
        "a.diff",
        "--- a/app/core/tax.py\n+++ b/app/core/tax.py\n@@ -1 +1 @@\n-other\n+text\n",
    );
    assert_eq!(validate(&shell, &checkout, " --diff a.diff").0, 2);
}

#[test]
fn each_language_gives_the_line_of_its_import() {
    let shell = Shell::with_programs();
    let layers = json!([{ "name": "high", "paths": ["src/high"], "uses": ["low"] }, { "name": "low", "paths": ["./src/low/"] }]);
    shell.write("layers.json", json!({ "layers": layers }).to_string());
    let checkout = Checkout::of(&[
        ("go.mod", "module example.com/m\n"),
        ("src/high/a.go", "package high\nfunc Top() {}\n"),
        (
            "src/low/a.go",
            "package low\nimport (\n\t\"fmt\"\n\t\"example.com/m/src/high\"\n)\nfunc f() { fmt.Println(); high.Top() }\n",
        ),
        ("src/high/Top.java", "package high;\npublic class Top {}\n"),
        (
            "src/low/Low.java",
            "package low;\nimport java.util.List;\nimport high.Top;\nclass Low { Top top; }\n",
        ),
        ("src/high/top.ts", "export const top = 1;\n"),
        ("src/low/low.ts", "\nimport { top } from '../high/top';\n"),
        ("src/lib.rs", "mod high;\nmod low;\n"),
        ("src/high/mod.rs", "pub fn top() {}\n"),
        ("src/low/mod.rs", "\n\n\nfn f() {\n    dbg!(vec![crate::high::top()])\n}\n"),
    ]);
    let (_, lines) = validate(&shell, &checkout, " --all --file layers.json");
    assert_eq!(
        Vec::from_iter(lines.iter().map(|it| it.split(": ").next().unwrap())),
        ["src/low/Low.java:3", "src/low/a.go:4", "src/low/low.ts:2", "src/low/mod.rs:5"]
    );
    assert_has(
        &validate(&shell, &layered(), " --all --file layers.json").1.concat(),
        "nothing could be checked",
    );
}

#[test]
fn portents_own_layers_hold_and_a_wrong_import_in_them_is_caught() {
    let shell = Shell::new();
    shell
        .write("a.diff", adding("src/statistics/stray.rs", "//! Stray.\nuse crate::runtime::Log;"));
    let run = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
        command.args([
            "architecture",
            "validate",
            "--file",
            "architecture.json",
            "--checkout",
            ".",
            "--data-dir",
        ]);
        pipe(
            command.arg(shell.path("data")).args(flags).current_dir(env!("CARGO_MANIFEST_DIR")),
            Vec::new(),
        )
    };
    run(&["--all"]).succeeded();
    let caught = run(&["--diff", shell.path("a.diff").to_str().unwrap()]);
    assert_eq!(caught.status, 1);
    assert_has(
        &caught.stdout,
        "src/statistics/stray.rs:2: error: It imports src/runtime/log.rs, but runtime rests on statistics",
    );
}
