//! The installation's aliases and masks, and the key from which stand-ins are made.

use prost::Message;
use runprint_model::v1::Rules;
use sqlx::Row;

use crate::{Store, StoreError, rows::message};

impl Store {
    /// Replaces what these kinds of service were last started with.
    pub async fn put_rules(&self, services: &[&str], rules: &Rules) -> Result<(), StoreError> {
        let mut transaction = self.begin_watched_change().await?;
        let sql = "INSERT INTO mask_key (id, secret) VALUES (1, $1) ON CONFLICT (id) DO NOTHING";
        let query = sqlx::query(sql).bind(rand::random::<[u8; 32]>().to_vec());
        query.execute(&mut *transaction).await?;
        for service in services {
            let sql = "INSERT INTO rules (service, rules) VALUES ($1, $2)
                ON CONFLICT (service) DO UPDATE SET rules = $2";
            let query = sqlx::query(sql).bind(*service).bind(rules.encode_to_vec());
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Those of all services together, with the key. `None` until a service has stored its own.
    pub async fn rules(&self) -> Result<Option<(Rules, Vec<u8>)>, StoreError> {
        let sql = "SELECT rules, secret FROM rules CROSS JOIN mask_key ORDER BY service";
        let (mut all, mut key) = (Rules::default(), None);
        for row in sqlx::query(sql).fetch_all(&self.pool).await? {
            let own: Rules = message(&row, "rules")?;
            for (all, mut own) in [(&mut all.aliases, own.aliases), (&mut all.masks, own.masks)] {
                own.retain(|pattern| !all.contains(pattern));
                all.append(&mut own);
            }
            key = Some(row.try_get("secret")?);
        }
        Ok(key.map(|key| (all, key)))
    }
}
