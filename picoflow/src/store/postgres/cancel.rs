//! Stops a statement that nobody waits for, from a connection of its own.
//!
//! It does not use the protocol's cancel request. tokio-postgres hangs up as soon as it has sent
//! one, and PgBouncer 1.18 then drops the request, or exits.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::ObjectId;
use futures_util::future::select;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::settings::Settings;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A commit that waits for a standby is spared. Cancelled, it would show although the standby lacks it.
const CANCEL: &str = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity \
    WHERE state = 'active' AND starts_with(query, $1) AND wait_event IS DISTINCT FROM 'SyncRep'";

/// A comment by which a connection's statement can be found. A connection is closed when its
/// statement is cancelled, so no later one has the tag.
#[derive(Clone, Copy)]
pub(super) struct Tag(pub Uuid, pub ObjectId);

impl Tag {
    pub fn on(self, statement: &str) -> String {
        format!("/* {} {} */ {statement}", self.0, self.1)
    }

    /// It works in the background. If it fails, the statement runs to its end.
    pub fn cancel(self, settings: Arc<Settings>) {
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { timeout(TIMEOUT, self.send_cancel(&settings)).await });
        }
    }

    async fn send_cancel(self, settings: &Settings) -> Result<(), tokio_postgres::Error> {
        let (client, connection) = settings.config.connect(settings.tls.clone()).await?;
        let prefix = self.on("");
        let cancel = async { client.query_typed(CANCEL, &[(&prefix, Type::TEXT)]).await };
        select(pin!(cancel), pin!(connection)).await;
        Ok(())
    }
}
