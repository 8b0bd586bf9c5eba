//! The `Admin` service: definitions, backups, and importing messages.

use std::collections::BTreeMap;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tonic::{Request, Status, Streaming};

use super::{
    PIECE_BYTES, Service, backup,
    call::{Call, Reply},
    convert::given,
    generated::admin_server::Admin,
    wire::request::{self, ImportRequest},
};
use crate::{
    api::{
        BackupRequest, BackupResponse, ExportDefinitionsRequest, ExportDefinitionsResponse,
        ImportDefinitionsRequest, ImportDefinitionsResponse, ImportResponse,
    },
    definitions::{self, Target},
    model::{Summary, limits::DEFINITIONS_BYTES},
};

fn counts(counts: BTreeMap<&str, u32>) -> BTreeMap<String, u32> {
    counts.into_iter().map(|(section, count)| (section.into(), count)).collect()
}

#[tonic::async_trait]
impl Admin for Service {
    type BackupStream = BoxStream<'static, Result<BackupResponse, Status>>;

    type ExportDefinitionsStream = BoxStream<'static, Result<ExportDefinitionsResponse, Status>>;

    async fn import_definitions(
        &self,
        request: Request<Streaming<ImportDefinitionsRequest>>,
    ) -> Reply<ImportDefinitionsResponse> {
        let (call, mut pieces) = Call::of(request)?;
        let (_open, by) = (call.count_as_stream()?, &call.caller.login);
        self.broker.call(|core| Ok(core.permit_administrator(by)?)).await?;
        let ImportDefinitionsRequest { data, vhost, dry_run } =
            pieces.message().await?.unwrap_or_default();
        let mut file = Vec::from(data);
        while file.len() <= DEFINITIONS_BYTES
            && let Some(piece) = pieces.message().await?
        {
            file.extend_from_slice(&piece.data);
        }
        let target =
            given(vhost).map_or(Target::Fallback(call.caller.vhost.clone()), Target::Forced);
        let Summary { created, replaced, notes, problems } =
            definitions::import(&self.logins, by, file.into(), target, dry_run).await?;
        let (created, replaced) = (counts(created), counts(replaced));
        let (notes, problems) = (notes.lines(), problems.lines());
        Ok(ImportDefinitionsResponse { created, replaced, notes, problems }.into())
    }

    async fn export_definitions(
        &self,
        request: Request<ExportDefinitionsRequest>,
    ) -> Reply<Self::ExportDefinitionsStream> {
        let (call, request) = Call::of(request)?;
        let file =
            definitions::export(&self.logins, &call.caller.login, given(request.vhost)).await?;
        let pieces = file.chunks(PIECE_BYTES).map(|piece| file.slice_ref(piece));
        let pieces: Vec<_> = pieces.map(|data| Ok(ExportDefinitionsResponse { data })).collect();
        Ok(stream::iter(pieces).boxed().into())
    }

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        let (call, _) = Call::of(request)?;
        Ok(backup::pieces(call, self.broker.clone()).await?.into())
    }

    async fn import(&self, request: Request<ImportRequest>) -> Reply<ImportResponse> {
        let (call, request) = Call::of(request)?;
        let (queue, mut publication) = request::import(&request.0, self.broker.limits())?;
        let imported =
            self.broker.call(|core| core.import(&call.caller, &queue, &mut publication)).await?;
        Ok(ImportResponse { duplicates: imported.duplicates as u32, room: imported.room }.into())
    }
}
