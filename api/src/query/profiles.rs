//! Getting, listing and searching.

use runprint_model::{
    ProfileId,
    search::Criteria,
    v1::{
        Confirmation, Coverage, GetProfileRequest, GetProfileResponse, ListProfilesRequest,
        ListProfilesResponse, Profile, ProfileSummary, SearchRequest, SearchResponse,
    },
};
use runprint_store::search::Scope;
use tonic::Status;

use super::{
    Query, failure, may_see,
    paging::{Tokens, page_size},
    request,
};
use crate::access::Reader;

impl Query {
    pub async fn get_profile(
        &self,
        reader: &Reader,
        asked: GetProfileRequest,
    ) -> Result<GetProfileResponse, Status> {
        let id = request::profile_id("id", &asked.id)?;
        let (profile, summary, _) = self.readable_profile(reader, id).await?;
        Ok(GetProfileResponse {
            profile: Some(profile),
            summary: Some(summary),
            rules: Some(self.rules(&[]).await?.0),
        })
    }

    /// One that the reader may not see is refused as one that does not exist.
    pub(super) async fn readable_profile(
        &self,
        reader: &Reader,
        id: ProfileId,
    ) -> Result<(Profile, ProfileSummary, Option<Confirmation>), Status> {
        let found = self.store.summarized_profile(id).await.map_err(failure)?;
        let found = found.filter(|(profile, ..)| may_see(reader, profile));
        found.ok_or_else(|| Status::not_found(format!("there is no profile {id}")))
    }

    pub async fn list_profiles(
        &self,
        reader: &Reader,
        mut asked: ListProfilesRequest,
    ) -> Result<ListProfilesResponse, Status> {
        let size = page_size(std::mem::take(&mut asked.page_size));
        let token = std::mem::take(&mut asked.page_token);
        let conditions = asked.filter.get_or_insert_default().clone();
        let filter = request::filter(&conditions)?;
        let mut scope = request::period(asked.since, asked.until)?;
        let tokens = Tokens::of("ListProfiles", &asked);
        let after = tokens.read("page_token", &token)?;
        scope.repositories = self
            .known_repositories(reader, &conditions.repository)
            .await?;
        let _turn = self.turns.acquire().await;
        let mut coverage = None;
        if let Some(criteria) = &filter.matching {
            coverage = Some(self.coverage(&scope, criteria).await?);
        }
        let page = self
            .store
            .list_profiles(&scope, &filter, after.as_ref(), size);
        let page = page.await.map_err(failure)?;
        Ok(ListProfilesResponse {
            profiles: page.items,
            coverage,
            next_page_token: tokens.write(page.next),
        })
    }

    async fn coverage(&self, scope: &Scope, criteria: &Criteria) -> Result<Coverage, Status> {
        let coverage = self.store.coverage(std::slice::from_ref(scope), criteria);
        coverage.await.map_err(failure)
    }

    pub async fn search(
        &self,
        reader: &Reader,
        mut asked: SearchRequest,
    ) -> Result<SearchResponse, Status> {
        let size = page_size(std::mem::take(&mut asked.page_size));
        let token = std::mem::take(&mut asked.page_token);
        let criteria = request::criteria(asked.criteria.get_or_insert_default())?;
        let mut scope = request::period(asked.since, asked.until)?;
        let tokens = Tokens::of("Search", &asked);
        let after = tokens.read("page_token", &token)?;
        scope.repositories = self.known_repositories(reader, &asked.repository).await?;
        let _turn = self.turns.acquire().await;
        let coverage = self.coverage(&scope, &criteria).await?;
        let page = self.store.search(&scope, &criteria, after.as_ref(), size);
        let page = page.await.map_err(failure)?;
        Ok(SearchResponse {
            criteria: Some((&criteria).into()),
            sightings: page.items,
            coverage: Some(coverage),
            next_page_token: tokens.write(page.next),
        })
    }
}
