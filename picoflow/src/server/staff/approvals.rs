use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Listed, Member, PageQuery, Paging, milliseconds};
use crate::server::caller::Reached;
use crate::server::failure::{Body, Failure};
use crate::server::wire::{Call, Envelope};
use crate::signals::StaffApproval;
use crate::{ApprovalId, Error, SessionId};

/// Calls that wait for staff.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WaitingApproval {
    #[schema(value_type = String)]
    id: ApprovalId,
    #[schema(value_type = String)]
    session: SessionId,
    flow_name: String,
    step: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
    calls: Vec<Call>,
    /// In milliseconds since 1970.
    asked_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<u64>,
}

/// A decision. A misspelt field is refused, since an edit that is passed over would approve the original.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DecideRequest {
    #[schema(value_type = String)]
    session: SessionId,
    /// The approval's id.
    #[schema(value_type = String)]
    id: ApprovalId,
    approved: bool,
    /// Other arguments to approve: one object for each call.
    #[schema(value_type = Option<Vec<Object>>)]
    arguments: Option<Vec<Value>>,
    /// Why it is refused. The model is told, and may pass it on.
    reason: Option<String>,
}

/// Lists the calls that wait for staff, the sessions that have waited longest first.
#[utoipa::path(
    get, path = "/staff/approvals", operation_id = "list_approvals", params(PageQuery),
    responses((status = 200, body = Listed<WaitingApproval>), (status = "default", body = Envelope)),
)]
pub(super) async fn list(
    Reached(engine): Reached,
    _: Member,
    page: Paging,
) -> Result<Listed<WaitingApproval>, Failure> {
    let waiting = engine.staff_approvals(page.after, page.sessions).await?;
    Ok(Listed::of(&waiting, |approval: &StaffApproval| {
        WaitingApproval {
            id: approval.id(),
            session: approval.session(),
            flow_name: approval.flow().into(),
            step: approval.step().into(),
            tenant: approval.tenant().map(Into::into),
            owner: approval.owner().map(Into::into),
            calls: approval.calls().iter().map(Call::from).collect(),
            asked_at: milliseconds(approval.asked_at()),
            expires_at: approval.expires_at().map(milliseconds),
        }
    }))
}

/// Approves, edits or refuses calls, under the caller's name. The first decision stands.
#[utoipa::path(
    post, path = "/staff/decide", request_body = DecideRequest,
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn decide(
    Reached(engine): Reached,
    Member(name): Member,
    Body(request): Body<DecideRequest>,
) -> Result<Envelope, Failure> {
    let DecideRequest { session, id, .. } = request;
    let staff = engine.staff(name);
    match (request.approved, request.arguments) {
        (true, None) => staff.approve(session, id).await,
        (true, Some(arguments)) => staff.approve_with(session, id, arguments).await,
        (false, None) => {
            staff
                .refuse(session, id, request.reason.unwrap_or_default())
                .await
        }
        (false, Some(_)) => Err(Error::invalid("A refusal has no `arguments`")),
    }?;
    Ok(Envelope::plain("The decision is stored", Some(session)))
}
