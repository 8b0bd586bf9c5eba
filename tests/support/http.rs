//! One request to the HTTP listener.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::{Server, process::PATIENCE};

/// The whole response, to a line such as `GET /healthz`. Each of `headers` ends in CRLF.
pub fn request(server: &Server, line: &str, headers: &str, body: &str) -> String {
    let (mut socket, mut response) =
        (TcpStream::connect(server.http_addr()).unwrap(), String::new());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let length = body.len();
    let head = format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}"
    );
    socket.write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}
