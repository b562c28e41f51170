//! Pairs DNS answers with the questions that asked for them.

use std::{collections::VecDeque, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::parse::dns::Message;

/// Forgetting the oldest costs only a name: its address is then shown bare.
const MAX_REMEMBERED: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
struct Question {
    socket: u64,
    server: IpAddr,
    id: u16,
    name: String,
    record_type: u16,
    first_name: String,
    asker: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Alias {
    asker: u32,
    /// What one server says renames no question to another.
    #[serde(default)]
    server: Option<IpAddr>,
    target: String,
    first_name: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub asker: u32,
    /// The name first asked for, even if it took several questions to follow its aliases.
    pub name: String,
    /// What this question asked for, if that is the target of one of those aliases.
    pub target: Option<String>,
    pub addresses: Vec<IpAddr>,
    pub is_unknown: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exchanges {
    unanswered: VecDeque<Question>,
    /// Their asker may follow them, and some do even if the addresses came along.
    aliases: VecDeque<Alias>,
}

impl Exchanges {
    /// Notes a query, and returns the names that it stands for.
    pub fn asked(
        &mut self,
        socket: u64,
        server: IpAddr,
        asker: u32,
        query: &Message,
    ) -> Vec<String> {
        let first_name = |(name, _): &(String, u16)| {
            let follows = |alias: &&Alias| {
                (alias.asker, alias.server, &alias.target) == (asker, Some(server), name)
            };
            self.aliases
                .iter()
                .rfind(follows)
                .map_or(name, |alias| &alias.first_name)
                .clone()
        };
        let names: Vec<_> = query.questions.iter().map(first_name).collect();
        if let ([(name, record_type)], [first_name]) =
            (query.questions.as_slice(), names.as_slice())
        {
            let question = Question {
                socket,
                server,
                id: query.id,
                name: name.clone(),
                record_type: *record_type,
                first_name: first_name.clone(),
                asker,
            };
            remember(&mut self.unanswered, question);
        }
        names
    }

    /// Whether the next question is sure to be remembered until it is answered.
    pub fn has_room(&self) -> bool {
        self.unanswered.len() < MAX_REMEMBERED
    }

    /// Each with its asker, oldest first.
    pub fn unanswered(&self) -> impl Iterator<Item = (u32, &String)> {
        self.unanswered
            .iter()
            .map(|question| (question.asker, &question.first_name))
    }

    /// `None` unless the response matches a question on the same socket to the same server.
    pub fn answered(&mut self, socket: u64, server: IpAddr, response: Message) -> Option<Answer> {
        let (name, record_type) = response
            .questions
            .first()
            .filter(|_| response.is_response)?;
        let position = self.unanswered.iter().rposition(|question| {
            (question.socket, question.server, question.id) == (socket, server, response.id)
                && (&question.name, question.record_type) == (name, *record_type)
        })?;
        let Question {
            asker,
            first_name,
            name,
            ..
        } = self.unanswered.remove(position)?;
        for target in response.alias_targets {
            let (server, first_name) = (Some(server), first_name.clone());
            remember(
                &mut self.aliases,
                Alias {
                    asker,
                    server,
                    target,
                    first_name,
                },
            );
        }
        Some(Answer {
            asker,
            target: Some(name).filter(|name| *name != first_name),
            name: first_name,
            addresses: response.addresses,
            is_unknown: response.is_unknown,
        })
    }
}

fn remember<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == MAX_REMEMBERED {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_renames_its_target_only_for_its_asker_and_server() {
        let (server, mut exchanges) = (IpAddr::from([198, 51, 100, 53]), Exchanges::default());
        let query = |name: &str, record_type| Message {
            id: 7,
            is_response: false,
            questions: vec![(name.into(), record_type)],
            addresses: vec![],
            alias_targets: Vec::new(),
            is_unknown: false,
        };
        exchanges.asked(1, server, 9, &query("www.a.test", 28));
        exchanges.answered(
            1,
            server,
            Message {
                is_response: true,
                alias_targets: vec!["a.test".into()],
                ..query("www.a.test", 28)
            },
        );
        let mut ask = |server, asker| exchanges.asked(1, server, asker, &query("a.test", 1));
        assert_eq!(ask(server, 9), ["www.a.test"]);
        assert_eq!(ask(server, 8), ["a.test"]);
        assert_eq!(ask([198, 51, 100, 54].into(), 9), ["a.test"]);
    }

    #[test]
    fn an_answer_must_match_its_question_in_every_respect_and_counts_once() {
        let (server, other): (IpAddr, IpAddr) =
            ([198, 51, 100, 53].into(), [198, 51, 100, 54].into());
        let query = Message {
            id: 7,
            is_response: false,
            questions: vec![("a.test".into(), 1)],
            addresses: vec![],
            alias_targets: Vec::new(),
            is_unknown: false,
        };
        let response = Message {
            is_response: true,
            addresses: vec![other],
            ..query.clone()
        };
        let mut exchanges = Exchanges::default();
        assert_eq!(exchanges.asked(1, server, 9, &query), ["a.test"]);

        let another_name = Message {
            questions: vec![("b.test".into(), 1)],
            ..response.clone()
        };
        assert_eq!(exchanges.answered(1, server, another_name), None);
        assert_eq!(
            exchanges.answered(
                1,
                server,
                Message {
                    id: 8,
                    ..response.clone()
                }
            ),
            None
        );
        assert_eq!(exchanges.answered(1, server, query), None);
        assert_eq!(exchanges.answered(2, server, response.clone()), None);
        assert_eq!(exchanges.answered(1, other, response.clone()), None);
        let expected = Answer {
            asker: 9,
            name: "a.test".into(),
            target: None,
            addresses: vec![other],
            is_unknown: false,
        };
        assert_eq!(
            exchanges.answered(1, server, response.clone()),
            Some(expected)
        );
        assert_eq!(exchanges.answered(1, server, response), None);
    }
}
