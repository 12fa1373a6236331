use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Listed, Member, PageQuery, Paging, milliseconds};
use crate::SessionId;
use crate::server::caller::Reached;
use crate::server::failure::{Body, Failure};
use crate::server::wire::{Call, Envelope};
use crate::signals::{Parked, Work, WorkId};

/// Work that was given up on.
#[derive(Serialize, ToSchema)]
pub(in crate::server) struct ParkedWork {
    #[schema(value_type = String)]
    id: WorkId,
    #[schema(value_type = String)]
    session: SessionId,
    /// In milliseconds since 1970.
    since: u64,
    #[serde(flatten)]
    kind: WorkKind,
    /// The name of its last failure. A signal whose session ended first may have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

/// What it is. A client should skip a type that it does not know.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
enum WorkKind {
    Signal {
        signal: String,
        data: Value,
    },
    /// The turn that would act on a decision about these calls.
    Approval {
        calls: Vec<Call>,
    },
    /// The rest of a turn, whose reply was not made.
    Turn,
    /// A reply. It holds back the session's later ones.
    Delivery {
        message: String,
    },
}

/// Names parked work.
#[derive(Deserialize, ToSchema)]
pub(super) struct ParkedRequest {
    #[schema(value_type = String)]
    session: SessionId,
    #[schema(value_type = String)]
    id: WorkId,
}

pub(in crate::server) fn describe(parked: &Parked) -> ParkedWork {
    ParkedWork {
        id: parked.id(),
        session: parked.session(),
        since: milliseconds(parked.since()),
        kind: match parked.work().clone() {
            Work::Signal { signal, data } => WorkKind::Signal { signal, data },
            Work::Approval { calls } => WorkKind::Approval {
                calls: calls.iter().map(Call::from).collect(),
            },
            Work::Turn => WorkKind::Turn,
            Work::Delivery(delivery) => WorkKind::Delivery {
                message: delivery.reply().text().into(),
            },
        },
        code: parked.error().and_then(|it| it.code()).map(Into::into),
        cause: parked.error().map(|it| it.message().into()),
    }
}

/// Lists the work that was given up on, the sessions that have waited longest first.
#[utoipa::path(
    get, path = "/staff/parked", operation_id = "list_parked", params(PageQuery),
    responses((status = 200, body = Listed<ParkedWork>), (status = "default", body = Envelope)),
)]
pub(super) async fn list(
    Reached(engine): Reached,
    _: Member,
    page: Paging,
) -> Result<Listed<ParkedWork>, Failure> {
    let parked = engine.parked(page.after, page.sessions).await?;
    Ok(Listed::of(&parked, describe))
}

/// Gives parked work its tries anew.
#[utoipa::path(
    post, path = "/staff/retry", request_body = ParkedRequest,
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn retry(
    Reached(engine): Reached,
    _: Member,
    Body(ParkedRequest { session, id }): Body<ParkedRequest>,
) -> Result<Envelope, Failure> {
    engine.retry_parked(session, id).await?;
    Ok(Envelope::plain("It will be tried again", Some(session)))
}

/// Drops parked work for good.
#[utoipa::path(
    post, path = "/staff/discard", request_body = ParkedRequest,
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn discard(
    Reached(engine): Reached,
    _: Member,
    Body(ParkedRequest { session, id }): Body<ParkedRequest>,
) -> Result<Envelope, Failure> {
    engine.discard_parked(session, id).await?;
    Ok(Envelope::plain("It was dropped", Some(session)))
}
