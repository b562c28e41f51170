//! Listing and getting alerts. A reader sees only its own repositories' part of each.

use runprint_model::{
    alert::AlertId,
    v1::{Alert, GetAlertRequest, GetAlertResponse, ListAlertsRequest, ListAlertsResponse},
};
use runprint_render::alert::summary;
use tonic::Status;

use super::{
    Query, failure,
    paging::{Tokens, page_size},
    request::invalid,
};
use crate::access::Reader;

fn summarized(mut alert: Alert) -> Alert {
    alert.summary = summary(alert.first.as_ref());
    alert
}

impl Query {
    pub async fn list_alerts(
        &self,
        reader: &Reader,
        mut asked: ListAlertsRequest,
    ) -> Result<ListAlertsResponse, Status> {
        let size = page_size(std::mem::take(&mut asked.page_size));
        let token = std::mem::take(&mut asked.page_token);
        let tokens = Tokens::of("ListAlerts", &asked);
        let before = tokens.read("page_token", &token)?;
        let repositories = self.known_repositories(reader, &asked.repository).await?;
        let _turn = self.turns.acquire().await;
        let counts = self
            .store
            .judged_jobs(&repositories)
            .await
            .map_err(failure)?;
        let page = self
            .store
            .alerts(&repositories, asked.include_accepted, before, size);
        let (alerts, next) = page.await.map_err(failure)?;
        Ok(ListAlertsResponse {
            alerts: alerts.into_iter().map(summarized).collect(),
            next_page_token: tokens.write(next),
            compared_jobs: counts.compared,
            learning_jobs: counts.learning,
        })
    }

    pub async fn get_alert(
        &self,
        reader: &Reader,
        asked: GetAlertRequest,
    ) -> Result<GetAlertResponse, Status> {
        let id: AlertId = asked.id.parse().map_err(|error| invalid("id", error))?;
        let repositories = self.repositories(reader, "").await?;
        let alert = self
            .store
            .alert(id.as_str(), &repositories)
            .await
            .map_err(failure)?;
        let alert = alert.ok_or_else(|| Status::not_found(format!("there is no alert {id}")))?;
        Ok(GetAlertResponse {
            alert: Some(summarized(alert)),
        })
    }
}
