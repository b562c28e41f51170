//! What has happened to alerts, in order, and how far each destination has been told.

use prost::Message;
use runprint_model::{
    time::from_milliseconds,
    v1::{AlertEvent, AlertedJob, Decision, alert_event::Change},
};
use sqlx::{AnyConnection, Row};
use uuid::Uuid;

use crate::{
    Store, StoreError,
    rows::{message, now_ms},
};

/// Until the transaction ends, nobody else changes an alert.
pub(super) async fn lock(connection: &mut AnyConnection) -> Result<(), StoreError> {
    let query = sqlx::query("UPDATE alert_clock SET number = number");
    query.execute(connection).await?;
    Ok(())
}

pub(super) async fn add(
    connection: &mut AnyConnection,
    (alert_id, change): (&str, Change),
    job: &AlertedJob,
    decision: Option<&Decision>,
    at_ms: i64,
) -> Result<(), StoreError> {
    let event = AlertEvent {
        id: Uuid::new_v4().to_string(),
        change: change.into(),
        time: Some(from_milliseconds(at_ms)),
        alert_id: alert_id.to_owned(),
        job: Some(job.clone()),
        decision: decision.cloned(),
        ..AlertEvent::default()
    };
    let query = sqlx::query("UPDATE alert_clock SET number = number + 1");
    query.execute(&mut *connection).await?;
    let sql = "INSERT INTO alert_events (number, profile_id, at_ms, event)
        SELECT number, $1, $2, $3 FROM alert_clock";
    let query = sqlx::query(sql).bind(job.profile_id.as_str()).bind(at_ms);
    query
        .bind(event.encode_to_vec())
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    pub async fn latest_alert_event(&self) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar("SELECT number FROM alert_clock");
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// The first after this number, with its own.
    pub async fn next_alert_event(
        &self,
        after: i64,
    ) -> Result<Option<(i64, AlertEvent)>, StoreError> {
        let sql =
            "SELECT number, event FROM alert_events WHERE number > $1 ORDER BY number LIMIT 1";
        let row = sqlx::query(sql)
            .bind(after)
            .fetch_optional(&self.pool)
            .await?;
        row.map(|row| Ok((row.try_get("number")?, message(&row, "event")?)))
            .transpose()
    }

    /// An outlet that is new begins after `position`.
    pub async fn open_outlet(&self, outlet: &str, position: i64) -> Result<(), StoreError> {
        let sql =
            "INSERT INTO deliveries (outlet, position, holder, free_ms) VALUES ($1, $2, '', 0)
            ON CONFLICT (outlet) DO NOTHING";
        sqlx::query(sql)
            .bind(outlet)
            .bind(position)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// All up to here has been delivered. `None` until the outlet is opened.
    pub async fn outlet_position(&self, outlet: &str) -> Result<Option<i64>, StoreError> {
        let query = sqlx::query_scalar("SELECT position FROM deliveries WHERE outlet = $1");
        Ok(query.bind(outlet).fetch_optional(&self.pool).await?)
    }

    /// Takes or keeps the right to send what follows `position`, for so long. False if another has
    /// it, or has sent that meanwhile.
    pub async fn hold_outlet(
        &self,
        outlet: &str,
        holder: &str,
        position: i64,
        for_ms: i64,
    ) -> Result<bool, StoreError> {
        let sql = "UPDATE deliveries SET holder = $2, free_ms = $4 + $5
            WHERE outlet = $1 AND position = $3 AND (holder = $2 OR free_ms <= $4)";
        let query = sqlx::query(sql).bind(outlet).bind(holder).bind(position);
        let held = query
            .bind(now_ms())
            .bind(for_ms)
            .execute(&self.pool)
            .await?;
        Ok(held.rows_affected() > 0)
    }

    /// Gives the right back, with all up to `position` delivered.
    pub async fn release_outlet(
        &self,
        outlet: &str,
        holder: &str,
        position: i64,
    ) -> Result<(), StoreError> {
        let sql =
            "UPDATE deliveries SET position = $3, free_ms = 0 WHERE outlet = $1 AND holder = $2";
        let query = sqlx::query(sql).bind(outlet).bind(holder).bind(position);
        query.execute(&self.pool).await?;
        Ok(())
    }
}
