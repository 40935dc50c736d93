use apache_avro::Schema;
use serde_json::{Value, json};

use super::*;
use crate::events::EventKind;

const PASSWORD: &str = "Tr0ubador77xyzQ";

fn random() -> String {
    "q7Zx".repeat(10)
}

#[test]
fn a_secret_is_found_as_people_paste_it() {
    let around = [
        "Log in with password: `SECRET` to see it.",
        "**Password:** SECRET",
        "**Password**: `SECRET`",
        "- __API key:__ SECRET",
        "The password is SECRET.",
        "Password:\n```\nSECRET\n```",
        "| Password | SECRET |",
        "<password>SECRET</password>",
        "mysql --password SECRET shop",
        "SECRET_KEY_BASE=SECRET",
        "export GITHUB_TOKEN_CI='SECRET'",
        "DB_PASS=SECRET",
        "clientSecretValue: \"SECRET\",",
        "config['password'] = 'SECRET'",
        "password => 'SECRET'",
        "Server=db;Password=SECRET;Pooling=true",
        "https://shop.example/?token=short&api_key=SECRET&page=2",
        "_Password:_ SECRET",
        "<b>Password:</b> SECRET",
        "Password (staging): SECRET",
        "### API token\n\nSECRET",
        "const apiKey: string = \"SECRET\";",
        "password = b\"SECRET\"",
        "define('DB_PASSWORD', 'SECRET');",
        "setPassword(\"SECRET\")",
        "- name: DB_PASSWORD\n  value: SECRET",
        "<add key=\"ApiKey\" value=\"SECRET\"/>",
        "ENV API_TOKEN SECRET",
        "CREATE USER a WITH PASSWORD 'SECRET';",
        "curl -u admin:SECRET https://shop.example",
        "mysql -u root -pSECRET",
        "docker login -u me -p SECRET",
        "Cookie: sessionid=SECRET",
        r#"{\"password\":\"SECRET\"}"#,
    ];
    let punctuated = ["Tr0ub.ad0r,77:xyz(Q)!", "x9$K;m2{Lp}8<vQ>w", "p4ss(w0rd)!x9-Zq"];
    for text in around {
        for secret in [PASSWORD, &random()].iter().chain(&punctuated) {
            let text_with_secret = text.replace("SECRET_KEY", "\0").replace("SECRET", secret);
            let masked = text.replace("SECRET_KEY", "\0").replace("SECRET", "[masked]");
            let [given, masked] =
                [text_with_secret, masked].map(|it| it.replace('\0', "SECRET_KEY"));
            assert_eq!(mask_text(&given), masked, "{given}");
            assert_eq!(mask_text(&masked), masked);
        }
    }
}

#[test]
fn keys_are_found_by_their_prefix_and_credentials_by_their_place() {
    let random = random();
    for (text, masked) in [
        (format!("use ghp_{random} here"), "use [masked] here"),
        ("DB_PASSWORD=E(r4CUa80v6u*p5c".into(), "DB_PASSWORD=[masked]"),
        ("export DB_PASSWORD=4uQf&DR=coJ=qyLM".into(), "export DB_PASSWORD=[masked]"),
        (format!("sk-ant-api03-{random}"), "[masked]"),
        (format!(r"line\nsk-{random}"), r"line\n[masked]"),
        (format!("AKIA{}", &random.to_uppercase()[..16]), "[masked]"),
        (format!("**Authorization:** `Bearer {random}`"), "**Authorization:** `Bearer [masked]`"),
        (format!("postgres://app:a@{random}@db/shop"), "postgres://app:[masked]@db/shop"),
        (format!("https://{random}@git.example/x"), "https://[masked]@git.example/x"),
    ] {
        assert_eq!(mask_text(&text), masked);
    }
}

#[test]
fn a_private_key_is_found_inside_a_quotation_a_comment_or_a_string() {
    let lines = [
        "-----BEGIN RSA PRIVATE KEY-----",
        &random(),
        &random(),
        "ab==",
        "-----END RSA PRIVATE KEY-----",
    ];
    for between in [
        "\n",
        "\r\n> ",
        "\n> > ",
        "\n# ",
        "\n// ",
        "\n2026-03-01T09:00:00.1Z ",
        r"\n",
        "\\n\" +\n  \"",
        " ",
    ] {
        let text = format!("> {}\nThanks", lines.join(between));
        assert_eq!(mask_text(&text), "> [masked]\nThanks", "{text}");
    }
}

#[test]
fn ordinary_code_hashes_and_commit_ids_stay_readable() {
    for text in [
        "token = read_token_from_file(path)",
        "token = hash_sha256_digest(x)",
        "secret = base64.b64decode(raw).strip()",
        "password = self.cleaned_data['password1']",
        "password=form.new_password1,",
        "token = oauth2_access_token",
        "token = settings.oauth2_client",
        "secret: Option<Sha256Digest>,",
        "use token::parse_v2_header;",
        "token: $GITHUB_TOKEN_2024",
        "password: ${{ secrets.DB2_PASSWORD }}",
        "password: <your-2fa-password>",
        "token_url = https://login.example/oauth2/token",
        "PASSWORD_FILE=/run/secrets/db2",
        "tokenizer = gpt2-medium-345m",
        "max_tokens=4096,temperature=1",
        "password_hash: 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "src/auth/token.rs:120:45-error404",
        "see https://example.com:8080/a@b",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "task-9fceb02d0ae598e95dc970b74767f19372d61af8",
        "jsonwebtoken: 9.0.0-beta.12",
        "Invalid token: ERR_JWT_EXPIRED_401",
        "fields = [\"password\", \"password2\"]",
        "It broke the token\n9fceb02d0ae598e95dc970b74767f19372d61af8",
        "TOKEN=read_token_v2(path)",
        "The password is incorrect!",
        "It starts with -----BEGIN RSA PRIVATE KEY----- and is rejected",
    ] {
        assert_eq!(mask_text(text), text);
    }
}

#[test]
fn json_inside_a_field_is_masked_by_its_own_keys_and_stays_json() {
    let inner = json!({ "dbPassword": PASSWORD, "log": format!("token={}\"", random()), "n": 1 });
    let masked = mask_json(&json!({ "metadata": inner.to_string() }).to_string(), UNTOUCHED);
    let outer: Value = serde_json::from_str(&masked).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(outer["metadata"].as_str().unwrap()).unwrap(),
        json!({ "dbPassword": "[masked]", "log": "token=[masked]\"", "n": 1 })
    );
}

fn text_fields(name: &str, schema: &Schema, names: &mut Vec<String>) {
    match schema {
        Schema::String => names.push(name.to_owned()),
        Schema::Array(array) => text_fields(name, &array.items, names),
        Schema::Union(union) => text_fields(name, &union.variants()[1], names),
        Schema::Record(record) => {
            record.fields.iter().for_each(|it| text_fields(&it.name, &it.schema, names))
        }
        _ => {}
    }
}

/// A new field must be added to `IDENTIFIERS`, or here if it is prose or one of some fixed words.
#[test]
fn two_identifiers_that_look_like_keys_stay_apart_in_every_field() {
    let not_identifiers = "action answer approvedBy arm body by change choice comments conventions decision
        description dismissedReason erased error escalation evidenceType expertiseLevel failure failureReasons fix key language
        layer lessons message metadata mode note omitted outcomeClassification owner patterns pipeline
        priority reason recommendation result role scopeKind severity signals source status summary
        suppression title toml type url";
    let mut names = Vec::new();
    for field in EventKind::ALL.iter().flat_map(|kind| kind.codec().fields()) {
        text_fields(&field.name, &field.schema, &mut names);
    }
    names.retain(|name| !not_identifiers.split_whitespace().any(|it| it == name));
    assert!(names.contains(&"outcomeId".to_owned()));
    for name in names {
        let record = |nth| json!({ &name: format!("ghp_{}{nth}", random()) }).to_string();
        let [first, again, second] = [1, 1, 2].map(|nth| mask(record(nth).as_bytes()).into_owned());
        assert!(first == again && first != second, "{name}");
        assert_eq!(may_be_in(&first), UNTOUCHED.contains(&&*name), "{name}");
    }
}

#[test]
fn a_colon_in_an_identifier_assigns_nothing() {
    let record = json!({ "findingId": "api-key:9fceb02d0ae598e95dc970b7" }).to_string();
    assert_eq!(mask(record.as_bytes()), record.as_bytes());
}
