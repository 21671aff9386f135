//! sengi's WebHDFS gateway, dashboard and metrics.
