//! What a scan makes of a checkout in each language.

use portent::events::GraphNode;
use serde_json::json;

use crate::support::checkout::{Checkout, shop};
use crate::support::command::Shell;
use crate::support::{assert_has, column};

#[test]
fn python_imports_are_followed_through_packages_to_their_definitions() {
    let checkout = Checkout::of(&[
        ("src/app/__init__.py", "from .models import *\n"),
        ("src/app/json.py", ""),
        (
            "src/app/models.py",
            "import json\nLIMIT = 1\nclass Order:\n    @property\n    def total(self):\n        def inner(): ...\n        local = 1\n",
        ),
        (
            "src/app/views.py",
            "def show():\n    from . import models as m\n    '''import app.json'''\n",
        ),
        ("tools/report.py", "import app\nprint(app.Order)\n"),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "src/app/__init__.py -> src/app/models.py",
            "src/app/views.py -> src/app/models.py",
            "tools/report.py -> src/app/__init__.py",
            "tools/report.py -> src/app/models.py",
        ]
    );
    assert_eq!(
        checkout.symbols(),
        [
            "variable:src/app/models.py:LIMIT",
            "class:src/app/models.py:Order",
            "method:src/app/models.py:Order.total",
            "function:src/app/views.py:show",
        ]
    );
}

#[test]
fn typescript_imports_follow_endings_aliases_barrels_and_workspaces() {
    let checkout = Checkout::of(&[
        (
            "base.json",
            "{ // shared\n \"compilerOptions\": { \"paths\": { \"@/*\": [\"./web/*\"], } } }",
        ),
        ("tsconfig.json", "{ \"extends\": \"./base\" }"),
        ("lib/package.json", "{ \"name\": \"@acme/lib\", \"main\": \"dist/index.js\" }"),
        ("lib/src/index.ts", "export * from './money.js';\nexport { tax as vat } from './tax';"),
        (
            "lib/src/money.ts",
            "export interface Money {}\nexport class Purse { add() { const x = 1; } }",
        ),
        ("lib/src/tax.ts", "export const tax = () => 1;"),
        ("web/old.js", "const util = require('./util'); import('react');"),
        (
            "web/page.tsx",
            "import { vat } from '@acme/lib';\nimport '@/util';\nexport const Page = () => <p/>;",
        ),
        ("web/util/index.js", ""),
        ("node_modules/react/index.js", ""),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "lib/src/index.ts -> lib/src/money.ts",
            "lib/src/index.ts -> lib/src/tax.ts",
            "web/old.js -> web/util/index.js",
            "web/page.tsx -> lib/src/index.ts",
            "web/page.tsx -> lib/src/tax.ts",
            "web/page.tsx -> web/util/index.js",
        ]
    );
    let names = [
        "interface:lib/src/money.ts:Money",
        "class:lib/src/money.ts:Purse",
        "method:lib/src/money.ts:Purse.add",
    ];
    assert_eq!(
        checkout.symbols(),
        [&names[..], &["function:lib/src/tax.ts:tax", "function:web/page.tsx:Page"]].concat()
    );
}

#[test]
fn rust_paths_are_followed_through_modules_macros_and_crates() {
    let checkout = Checkout::of(&[
        ("Cargo.toml", "[package]\nname = 'my-shop'"),
        (
            "src/lib.rs",
            "mod cart;\nmod money;\ncfg_any! { pub mod prelude { pub use crate::money::Money; } }",
        ),
        (
            "src/money.rs",
            "pub struct Money<T>(T);\nimpl<T> Money<T> { fn round() {} }\n#[cfg(test)]\nmod tests { use crate::cart::tax; }",
        ),
        ("src/cart/mod.rs", "mod tax;\nmod inline { fn f() { super::tax::rate(); } }"),
        (
            "src/cart/tax.rs",
            "use {std::fmt, super::super::money::{self, Money as M}};\npub fn rate() {}",
        ),
        ("tests/api.rs", "use my_shop::prelude::Money;\nfn f() { fs::read(); }"),
        ("tests/fs.rs", ""),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "src/cart/mod.rs -> src/cart/tax.rs",
            "src/cart/tax.rs -> src/money.rs",
            "src/lib.rs -> src/money.rs",
            "tests/api.rs -> src/lib.rs",
            "tests/api.rs -> src/money.rs",
        ]
    );
    assert_eq!(
        checkout.edges("tested_by"),
        [
            "src/money.rs -> src/money.rs",
            "src/lib.rs -> tests/api.rs",
            "src/money.rs -> tests/api.rs"
        ]
    );
    assert!(checkout.symbols().contains(&"method:src/money.rs:Money.round".into()));
}

#[test]
fn go_and_java_depend_on_the_files_that_define_the_names_they_use() {
    let checkout = Checkout::of(&[
        ("go.mod", "module example.com/shop\n"),
        (
            "cart/cart.go",
            "package cart\ntype Cart struct{ rate int }\nfunc (c *Cart) Total() int { limit := 1; return tax() + limit }",
        ),
        ("cart/cart_test.go", "package cart\nfunc TestIt() {}"),
        ("cart/limit.go", "package cart\nvar limit = 2"),
        ("cart/tax.go", "package cart\nfunc tax() int { return 0 }"),
        ("main.go", "package main\nimport (\"fmt\"; c \"example.com/shop/cart\")\nvar it c.Cart"),
        (
            "j/a/Cart.java",
            "package a;\nimport b.*;\nimport static b.Tax.RATE;\nclass Cart { Line line; Money total() { return null; } }",
        ),
        ("j/a/Line.java", "package a;\nrecord Line() {}"),
        ("j/b/Money.java", "package b;\npublic interface Money {}"),
        ("j/b/Tax.java", "package b;\npublic class Tax {}"),
        ("j/b/Unused.java", "package b;\npublic class Unused {}"),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "cart/cart.go -> cart/tax.go",
            "j/a/Cart.java -> j/a/Line.java",
            "j/a/Cart.java -> j/b/Money.java",
            "j/a/Cart.java -> j/b/Tax.java",
            "main.go -> cart/cart.go",
        ]
    );
    assert_eq!(checkout.edges("tested_by"), ["cart/cart.go -> cart/cart_test.go"]);
    let symbols = checkout.symbols().join(" ");
    ["method:cart/cart.go:Cart.Total", "method:j/a/Cart.java:Cart.total"]
        .iter()
        .for_each(|it| assert_has(&symbols, it));
}

#[test]
fn the_last_matching_line_of_codeowners_decides() {
    let rules = "* @all\n*.js @js # front\n/docs/* @docs\napps/ @apps\n/apps/free\n/web/[id]/ @page @other\n";
    let paths = [
        "a.py",
        "apps/free/a.py",
        "docs/a.md",
        "docs/deep/a.md",
        "lib/apps/x/a.py",
        "web/[id]/a.js",
        "web/a.js",
    ];
    let checkout = Checkout::of(&paths.map(|path| (path, "")));
    checkout.write(".github/CODEOWNERS", rules);
    let files =
        checkout.graph().nodes.into_iter().filter(|node| node.kind == GraphNode::FILE).skip(1);
    let owners: Vec<_> = files.map(|node| node.owner.unwrap_or_default()).collect();
    assert_eq!(owners, ["@all", "", "@docs", "@all", "@apps", "@page @other", "@js"]);
}

#[test]
fn git_history_gives_churn_and_the_files_that_change_together() {
    let checkout = Checkout::of(&[("other.py", "")]);
    checkout.git("init -q");
    for commit in 0..5 {
        let paths = if commit < 3 { &["api.py", "schéma ü.sql"][..] } else { &["api.py"] };
        paths.iter().for_each(|path| checkout.write(path, format!("x = {commit}")));
        checkout.git("add -A");
        checkout.git("commit -q -m change");
    }
    let graph = checkout.graph();
    assert_eq!(Vec::from_iter(graph.nodes.iter().filter_map(|node| node.commits)), [5, 1, 3]);
    assert_eq!(
        checkout.edges("co_changes_with"),
        ["api.py -> schéma ü.sql", "schéma ü.sql -> api.py"]
    );
    assert_eq!(Vec::from_iter(graph.edges.iter().filter_map(|edge| edge.strength)), [1.0, 0.6]);

    checkout.git("remote add origin git@example.com:Acme/shop.git");
    assert_eq!(portent::edges::scan::origin(checkout.path()).as_deref(), Some("Acme/shop"));
    checkout.write("part/a.py", "");
    let part = Shell::new().with_variable("PATH", &std::env::var("PATH").unwrap());
    assert_has(
        &part.run(&format!("graph scan {}/part", checkout.path().display())).stderr,
        "only a part of its checkout",
    );
}

#[test]
fn odd_files_are_read_as_far_as_they_can_be_and_ignored_ones_are_not() {
    let nested = format!("import b\nx = {}{}", "(".repeat(20_000), ")".repeat(20_000));
    let checkout = Checkout::of(&[
        (".gitignore", "built/"),
        ("built/a.py", "import b"),
        ("b.py", ""),
        ("broken.py", "import b\ndef (:"),
        ("deep.py", &nested),
    ]);
    checkout.write("huge.py", "import b\n".repeat(200_000));
    checkout.write("latin.py", b"# caf\xe9\r\nimport b\r\n");
    checkout.write(
        "wide.py",
        Vec::from_iter("\u{feff}import b\n".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    std::os::unix::fs::symlink(checkout.path(), checkout.path().join("loop")).unwrap();
    assert_eq!(
        checkout.edges("imports"),
        ["broken.py -> b.py", "deep.py -> b.py", "latin.py -> b.py", "wide.py -> b.py"]
    );
    assert_has(
        &portent::edges::scan::scan(checkout.path()).unwrap().notes[0],
        "huge.py (over 1 MiB)",
    );
}

#[test]
fn a_rescan_publishes_only_the_difference_and_ends_where_a_first_scan_would() {
    let (shell, checkout) = (Shell::new(), shop());
    let scan = |data: &str| {
        shell
            .rows(&format!(
                "graph scan {} --repo acme/shop --data-dir {data}",
                checkout.path().display()
            ))
            .remove(0)
    };
    scan("a");
    assert_eq!(
        (scan("a")["changedNodes"].as_u64(), shell.rows("log --data-dir a").len()),
        (Some(0), 1)
    );

    std::fs::remove_file(checkout.path().join("shop/rates.py")).unwrap();
    checkout.write("shop/till/utils.py", "def tip(): ...");
    scan("a");
    let change = shell.rows("log --data-dir a").remove(1);
    assert_eq!(
        change["removedNodes"],
        json!(["file:shop/rates.py", "function:shop/rates.py:fetch_rate"])
    );
    assert_eq!(
        column(change["nodes"].as_array().unwrap(), "id"),
        ["function:shop/till/utils.py:tip"]
    );

    scan("b");
    let [rescanned, fresh] = ["a", "b"].map(|data| {
        shell.text(&format!("graph export out-{data} --data-dir {data}"));
        let stats = shell.rows(&format!("graph stats --data-dir {data}")).remove(0);
        let lines = std::collections::BTreeSet::from_iter(
            shell.read(&format!("out-{data}/graph.json")).lines().map(str::to_owned),
        );
        (["nodes", "edges", "files", "testFiles"].map(|key| stats[key].clone()), lines)
    });
    assert_eq!(rescanned, fresh);
    shell.text("replay --verify --data-dir a");
    assert_eq!(
        shell.run("graph scan out-a --repo acme/shop --data-dir a").status,
        2,
        "a folder with no code must not empty the graph"
    );
}

#[test]
fn a_monorepos_imports_go_by_its_configs_and_manifests() {
    let checkout = Checkout::of(&[
        ("config/package.json", r#"{ "name": "@acme/config" }"#),
        ("config/base.json", r#"{ "compilerOptions": { "paths": { "~/*": ["src/*"] } } }"#),
        (
            "rules/package.json",
            r##"{ "name": "rules", "exports": { "./*": { "import": "./all/*.ts" } }, "imports": { "#own": "./own.js" } }"##,
        ),
        ("rules/all/tax.ts", "import '#own';"),
        ("rules/own.ts", "import '../../../etc/passwd';"),
        (
            "web/tsconfig.json",
            r#"{ "files": [], "references": [{ "path": "./node.json" }, { "path": "./app.json" }] }"#,
        ),
        ("web/node.json", r#"{ "include": ["vite.config.ts"] }"#),
        (
            "web/app.json",
            r#"{ "extends": "@acme/config/base.json", "compilerOptions": { "baseUrl": "." }, "include": ["src"] }"#,
        ),
        ("web/src/cart.ts", ""),
        ("web/src/main.ts", "import '~/cart'; import 'rules/tax'; import 'react';"),
        ("web/test/fixtures/react/package.json", r#"{ "name": "react" }"#),
        ("web/test/fixtures/react/index.js", ""),
        ("worn/tsconfig.json", "{ broken"),
        ("worn/a.ts", "import './b.css?inline';"),
        ("worn/b.css", ""),
        (
            "x/Cargo.toml",
            "[workspace.dependencies]\ncash = { path = 'money', package = 'acme-money' }",
        ),
        ("x/money/Cargo.toml", "[package]\nname = 'acme-money'"),
        ("x/money/src/lib.rs", ""),
        (
            "x/till/Cargo.toml",
            "[package]\nname = 'till'\n[dependencies]\ncash.workspace = true\nlog = '0.4'",
        ),
        ("x/till/src/main.rs", "use cash::rate; use log::info;"),
        ("x/logs/Cargo.toml", "[package]\nname = 'acme-log'\n[lib]\nname = 'log'"),
        ("x/logs/src/lib.rs", ""),
        ("y/tax/pyproject.toml", ""),
        ("y/tax/src/acme/tax/vat.py", ""),
        ("y/web/pyproject.toml", ""),
        ("y/web/src/acme/web/main.py", "import logging\nfrom acme.tax.vat import RATE"),
        ("y/web/src/acme/web/logging.py", ""),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "rules/all/tax.ts -> rules/own.ts",
            "web/src/main.ts -> rules/all/tax.ts",
            "web/src/main.ts -> web/src/cart.ts",
            "worn/a.ts -> worn/b.css",
            "x/till/src/main.rs -> x/money/src/lib.rs",
            "y/web/src/acme/web/main.py -> y/tax/src/acme/tax/vat.py",
        ]
    );
}

#[test]
fn an_include_finds_its_header_and_a_header_leads_to_its_source() {
    let checkout = Checkout::of(&[
        ("include/shop/errno.h", "typedef int code;"),
        (
            "include/shop/price.h",
            "#include <errno.h>\n/*\n#include \"errno.h\"\n*/\nclass Price { int cents() { return 1; } };",
        ),
        (
            "src/cart.c",
            "#  include <shop/price.h>\n#include \"util.h\"\nstatic int *total(void) { return 0; }",
        ),
        ("src/price.cpp", "#include \"shop/price.h\"\nint shop::Price::tax() const { return 0; }"),
        ("src/util.h", ""),
        ("tools/util.h", ""),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        [
            "src/cart.c -> include/shop/price.h",
            "src/cart.c -> src/util.h",
            "src/price.cpp -> include/shop/price.h"
        ]
    );
    assert_eq!(checkout.edges("calls"), ["include/shop/price.h -> src/price.cpp"]);
    assert_eq!(
        checkout.symbols(),
        [
            "interface:include/shop/errno.h:code",
            "class:include/shop/price.h:Price",
            "method:include/shop/price.h:Price.cents",
            "function:src/cart.c:total",
            "method:src/price.cpp:Price.tax",
        ]
    );
}

#[test]
fn csharp_depends_on_the_types_that_its_namespaces_and_usings_show() {
    let checkout = Checkout::of(&[
        (
            "Cart.cs",
            "namespace Shop.Web;\n[Audit] class Cart { int Log { get; } Price Add(Tax.Rate<int> rate, Coupon off) => new Price(1.Doubled()); }",
        ),
        ("Shop.csproj", r#"<Project><ItemGroup><Using Include="Deals" /></ItemGroup></Project>"#),
        ("Coupon.cs", "namespace Deals; class Coupon {}"),
        ("Globals.cs", "global using Shop.Money;"),
        ("Audit.cs", "namespace Shop { class AuditAttribute {} }"),
        ("Log.cs", "namespace Shop { class Log {} }"),
        (
            "Numbers.cs",
            "namespace Shop { static class Numbers { public static int Doubled(this int it) => 2 * it; } }",
        ),
        ("OtherPrice.cs", "namespace Other { class Price {} }"),
        ("Price.cs", "namespace Shop { namespace Money { record Price(int Cents); } }"),
        ("Rate.cs", "namespace Shop.Tax; struct Rate<T> {}"),
    ]);
    assert_eq!(
        checkout.edges("imports"),
        ["Audit", "Coupon", "Numbers", "Price", "Rate"].map(|it| format!("Cart.cs -> {it}.cs"))
    );
}

#[test]
fn each_of_gitlabs_sections_has_its_default_owners_and_decides_for_itself() {
    let checkout =
        Checkout::of(&["pay/a.md", "web/a.py", "web/b.py", "web/c.py"].map(|path| (path, "")));
    checkout.write(".gitlab/CODEOWNERS", "[Web Team][2] @web\nweb/\n!web/c.py\npay/ @pay\n^[Docs] @docs\n*.md\n[web team]\nweb/b.py @b\n");
    let files =
        checkout.graph().nodes.into_iter().filter(|node| node.kind == GraphNode::FILE).skip(1);
    assert_eq!(
        Vec::from_iter(files.map(|node| node.owner.unwrap_or_default())),
        ["@pay @docs", "@web", "@b", ""]
    );
}
