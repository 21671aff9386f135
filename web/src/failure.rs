//! Errors as WebHDFS reports them. Clients go by the status, the Java class or the words, so all three are Hadoop's.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use wire::Error;

pub type Reply = Result<Response, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    class: &'static str,
    message: String,
}

impl Failure {
    pub fn unsupported(message: String) -> Self {
        Self { status: StatusCode::BAD_REQUEST, class: "java.lang.UnsupportedOperationException", message }
    }

    pub fn past_the_end(message: String) -> Self {
        Self { status: StatusCode::FORBIDDEN, class: "java.io.EOFException", message }
    }

    pub fn body(&self) -> Value {
        let exception = self.class.rsplit('.').next();
        json!({"RemoteException": {"exception": exception, "javaClassName": self.class, "message": self.message}})
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let refused = |class| (StatusCode::FORBIDDEN, class);
        let (status, class) = match &error {
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, "java.lang.IllegalArgumentException"),
            Error::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, "java.lang.SecurityException"),
            Error::NotFound(_) | Error::IsADirectory(_) => (StatusCode::NOT_FOUND, "java.io.FileNotFoundException"),
            Error::PermissionDenied { .. } => refused("org.apache.hadoop.security.AccessControlException"),
            Error::AlreadyExists(_) => refused("org.apache.hadoop.fs.FileAlreadyExistsException"),
            Error::NotADirectory(_) => refused("org.apache.hadoop.fs.ParentNotDirectoryException"),
            Error::NotEmpty(_) => refused("org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"),
            Error::Leased(_) => refused("org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException"),
            Error::LeaseLost | Error::TooFewNodes { .. } | Error::DiskFull(_) => refused("java.io.IOException"),
            Error::NotLeader(_) | Error::NotReady(_) | Error::NoNamenode { .. } => {
                (StatusCode::SERVICE_UNAVAILABLE, "org.apache.hadoop.ipc.RetriableException")
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "java.io.IOException"),
        };
        let message = match error {
            Error::NotFound(path) => format!("File does not exist: {path}"),
            other => other.to_string(),
        };
        if status.is_server_error() {
            tracing::warn!(error = message, "an HTTP request failed");
        }
        Self { status, class, message }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            // Not `Basic`, which a browser would ask for once and then send unbidden.
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
