//! A small checkout on disk.

use std::fs;
use std::path::Path;
use std::process::Command;

use portent::edges::scan::{CodeGraph, scan};
use portent::events::{Event, GraphNode};
use serde_json::Value;
use tempfile::TempDir;

use super::command::pipe;
use super::events::REPO;

pub struct Checkout(TempDir);

impl Checkout {
    pub fn of<S: AsRef<str>>(files: &[(S, S)]) -> Self {
        let checkout = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, text)| checkout.write(path.as_ref(), text.as_ref()));
        checkout
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn git(&self, arguments: &str) {
        self.git_with(&Vec::from_iter(arguments.split(' ')));
    }

    pub fn commit(&self, path: &str, content: &str, message: &str) {
        self.write(path, content);
        self.git("add -A");
        self.git_with(&["commit", "-q", "-m", message]);
    }

    pub fn git_with(&self, arguments: &[&str]) {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ]);
        pipe(git.args(arguments).current_dir(self.path()), Vec::new()).succeeded();
    }

    /// Makes it a git repository with everything committed.
    pub fn committed(self) -> Self {
        ["init -q -b main", "add -A", "commit -q -m start"].into_iter().for_each(|it| self.git(it));
        self
    }

    /// The flags that point a command at it.
    pub fn flags(&self) -> String {
        format!("--repo {REPO} --checkout {}", self.path().display())
    }

    pub fn graph(&self) -> CodeGraph {
        scan(self.path()).unwrap().graph
    }

    /// The events that give the test's repository this graph.
    pub fn events(&self) -> Vec<Value> {
        let changes = self.graph().changes_since(&CodeGraph::default(), REPO);
        changes.into_iter().map(|change| serde_json::json!(Event::from(change))).collect()
    }

    /// Each as "from -> to", with paths for files.
    pub fn edges(&self, kind: &str) -> Vec<String> {
        let edges = self.graph().edges.into_iter().filter(|edge| edge.kind == kind);
        edges.map(|edge| format!("{} -> {}", edge.from, edge.to).replace("file:", "")).collect()
    }

    pub fn symbols(&self) -> Vec<String> {
        self.graph().nodes.into_iter().filter(GraphNode::is_symbol).map(|node| node.id).collect()
    }
}

/// A shop in Python: `money.py` has three direct users, one of which has one of its own.
pub fn shop() -> Checkout {
    Checkout::of(&[
        ("shop/__init__.py", ""),
        ("shop/money.py", "import shop.rates\nclass Money:\n    def round_cents(self): ...\n"),
        ("shop/rates.py", "def fetch_rate(): ...\n"),
        ("shop/cart/__init__.py", ""),
        ("shop/cart/total.py", "from shop.money import Money\ndef cart_total(): ...\n"),
        ("shop/cart/utils.py", "from ..money import Money\nfrom .total import cart_total\n"),
        ("shop/till/__init__.py", ""),
        ("shop/till/utils.py", "from shop import money\n"),
        (
            "shop/till/receipt.py",
            "from shop.cart.total import cart_total\nclass Receipt:\n    def render(self): ...\n",
        ),
        ("tests/test_total.py", "from shop.cart.total import cart_total\ndef test_empty(): ...\n"),
        ("CODEOWNERS", "shop/cart/ @acme/carts\n"),
    ])
}
