//! Thrift over one HTTP connection: each call is a POST.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::dial::Ticket;
use super::stream::{Stream, within};
use crate::config::Address;
use crate::security::{Refusal, Tls};

static TLS: LazyLock<Result<TlsConnector, rustls::Error>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(Tls::roots(None));
    Ok(Arc::new(builder.with_no_client_auth()).into())
});

pub struct Http {
    sender: SendRequest<Full<Bytes>>,
    ticket: Option<Ticket>,
    host: String,
    timeout: Duration,
    reply: Option<Incoming>,
    chunk: Bytes,
}

impl Http {
    pub async fn start(
        socket: std::net::TcpStream,
        address: &Address,
        is_secure: bool,
        ticket: Option<Ticket>,
    ) -> io::Result<Http> {
        socket.set_nonblocking(true)?;
        let socket = TcpStream::from_std(socket)?;
        let sender = if is_secure {
            let name = address.host.clone().try_into().map_err(io::Error::other)?;
            speak(TLS.clone().map_err(io::Error::other)?.connect(name, socket).await?).await?
        } else {
            speak(socket).await?
        };
        Ok(Http {
            sender,
            ticket,
            host: address.to_string(),
            timeout: Duration::ZERO,
            reply: None,
            chunk: Bytes::new(),
        })
    }
}

async fn speak(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) = handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}

impl Read for Http {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(reply) = self.reply.as_mut().filter(|_| self.chunk.is_empty()) {
            match within(self.timeout, reply.frame())? {
                Some(frame) => self.chunk = frame.map_err(io::Error::other)?.into_data().unwrap_or_default(),
                None => self.reply = None,
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

impl Stream for Http {
    fn send(&mut self, request: &[u8]) -> io::Result<()> {
        // The connection is free only once the end of the last reply has been seen.
        io::copy(self, &mut io::sink())?;
        let post = Request::post("/").header(HOST, &self.host).header(CONTENT_TYPE, "application/x-thrift");
        let authorization = self.ticket.as_ref().map(Ticket::authorization).transpose()?;
        let post = authorization.into_iter().fold(post, |post, value| post.header(AUTHORIZATION, value));
        let post = post.body(Bytes::copy_from_slice(request).into()).map_err(io::Error::other)?;
        let exchange = async {
            self.sender.ready().await?;
            self.sender.send_request(post).await
        };
        let response = within(self.timeout, exchange)?.map_err(io::Error::other)?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(Refusal::error("it wants Kerberos: give its principal, as in ?principal=HTTP/_HOST@REALM"));
        } else if response.status() != StatusCode::OK {
            return Err(io::Error::other(format!("the answer is HTTP {}", response.status())));
        }
        self.reply = Some(response.into_body());
        Ok(())
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.timeout = timeout;
        Ok(())
    }
}
