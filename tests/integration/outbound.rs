//! Certificates, proxies and tokens, against servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc;

use crate::support::broker::Namespace;
use crate::support::cluster::free_ports;
use crate::support::command::{Background, Shell, pipe};
use crate::support::tls::{make_certificates, openssl};
use crate::support::{assert_has, eventually};

/// Answers one path with 404, under a certificate of the authority in `ca.pem`. It gives its URL.
fn company_server(shell: &Shell, path: &str, body: &str) -> (Background, String) {
    let port = free_ports(1);
    make_certificates(shell);
    std::fs::create_dir_all(shell.path(path).parent().unwrap()).unwrap();
    let head = format!("HTTP/1.0 404 Not Found\r\ncontent-length: {}", body.len());
    shell.write(path, format!("{head}\r\n\r\n{body}"));
    let serve =
        format!("s_server -quiet -HTTP -accept 127.0.0.1:{port} -cert own.pem -key key.pem");
    let server = Background(openssl(shell, &serve).stderr(Stdio::null()).spawn().unwrap());
    eventually("the server", || TcpStream::connect(("127.0.0.1", port)).ok());
    (server, format!("https://127.0.0.1:{port}"))
}

#[test]
fn a_companys_own_authority_is_trusted_through_ssl_cert_file_and_the_error_says_so() {
    let shell = Shell::new();
    let (_server, url) = company_server(&shell, "repos/acme/shop", "");
    let sync = format!("sync github acme/shop --url {url}");
    let refused = shell.run(&sync);
    let trusted = pipe(shell.command(&sync).env("SSL_CERT_FILE", shell.path("ca.pem")), Vec::new());
    assert_eq!(refused.status, 2);
    assert_has(&refused.stderr, "set SSL_CERT_FILE");
    assert_has(&trusted.stderr, "has no \"acme/shop\"");
}

#[test]
#[ignore = "needs a broker"]
fn a_schema_registry_may_have_a_companys_own_certificate() {
    let host = Shell::new();
    let (_server, url) = company_server(&host, "schemas/ids/0", r#"{"error_code":40403}"#);
    let shell = Namespace::new(&format!("schema_registry = '{url}'")).shell();
    assert_has(&shell.run("doctor --json").stdout, "set SSL_CERT_FILE");
    let shell = shell.with_variable("SSL_CERT_FILE", host.path("ca.pem").to_str().unwrap());
    assert_has(&shell.run("doctor --json").stdout, "it answers");
}

/// A proxy that answers every request itself with 404, and tells of its lines.
fn proxy() -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, lines)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty());
            head.for_each(|line| drop(sender.send(line.to_lowercase())));
            let _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
        }
    });
    (url, lines)
}

#[test]
fn a_request_goes_through_the_proxy_and_an_enterprise_server_gets_only_its_own_token() {
    let (url, lines) = proxy();
    let mut shell =
        Shell::new().with_variable("HTTPS_PROXY", &url).with_variable("GH_TOKEN", "for-github-com");
    let sync = shell.spawn("sync github acme/shop --url https://git.acme.test/api/v3", "sync.log");
    assert_has(&lines.recv().unwrap(), "connect git.acme.test:443");
    assert_has(&shell.read("sync.log"), "with no token");
    drop(sync);

    let (url, lines) = proxy();
    shell.set_variable("GH_ENTERPRISE_TOKEN", "for-the-server");
    shell.run(&format!("sync github acme/shop --url {url}/api/v3"));
    assert!(lines.try_iter().any(|it| it == "authorization: bearer for-the-server"));
}
