//! With no right output to hold variants against, finds the one that most of them give.
//!
//! While they run, each gets the checksum of an earlier output that it agrees with. But a harness
//! that starts again, another GPU or another job knows none of those, so two checksums may still
//! stand for one output.

use crate::{Code, Error, base::error::Result};
use std::collections::{BTreeSet, HashMap};

/// Each try takes a launch of every other answer, and only a common answer can have a majority.
const MOST_TRIES: usize = 3;

/// A variant that gave an output.
pub(super) struct Ballot<'a> {
    /// The caller's number for it.
    pub number: usize,
    pub answer: &'a str,
    /// Variants with the same code and launch have one vote between them.
    pub launch: &'a str,
}

/// The variants with one checksum.
struct Party<'a> {
    answer: &'a str,
    first: usize,
    launches: BTreeSet<&'a str>,
}

pub(super) struct Majority {
    /// A variant whose output is the right one.
    pub leader: usize,
    /// The answers that are not known to be that one, each with the error of its variants if it is
    /// known to be another.
    pub others: HashMap<String, Option<Error>>,
}

/// Runs two variants again, and gives the error of the second if its output is another.
pub(super) type Compare<'a> = &'a mut dyn FnMut(usize, usize) -> Result<Option<Error>>;

fn parties_of<'a>(ballots: &[Ballot<'a>]) -> Vec<Party<'a>> {
    let (mut parties, mut positions) = (Vec::new(), HashMap::new());
    for Ballot { number, answer, launch } in ballots {
        let at = *positions.entry(answer).or_insert(parties.len());
        if at == parties.len() {
            parties.push(Party { answer, first: *number, launches: BTreeSet::new() });
        }
        parties[at].launches.insert(*launch);
    }
    parties.sort_by_key(|party| std::cmp::Reverse(party.launches.len()));
    parties
}

/// The inner error says that there is no majority. With no `compare`, only equal checksums agree.
pub(super) fn count(
    ballots: &[Ballot<'_>],
    mut compare: Option<Compare<'_>>,
) -> Result<Result<Majority>> {
    let total = ballots.iter().map(|ballot| ballot.launch).collect::<BTreeSet<_>>().len();
    let (mut parties, mut most, mut example) = (parties_of(ballots), 0, None);
    let mut others = HashMap::new();
    for _ in 0..MOST_TRIES {
        let Some(leader) = parties.first().map(|party| party.first) else { break };
        let mut votes = BTreeSet::new();
        let mut apart = Vec::new();
        for party in parties {
            let error = match &mut compare {
                _ if party.first == leader => None,
                Some(compare) => compare(leader, party.first)?.map(Some),
                None => Some(None),
            };
            match error {
                Some(error) => {
                    example = example.or(error.clone());
                    others.insert(party.answer.to_owned(), error);
                    apart.push(party);
                }
                None => {
                    others.remove(party.answer);
                    votes.extend(party.launches);
                }
            }
        }
        if votes.len() >= 2 && 2 * votes.len() > total {
            // Those that agreed with an earlier leader have not been held against this one.
            for party in
                parties_of(ballots).iter().filter(|party| party.launches.is_disjoint(&votes))
            {
                if !apart.iter().any(|other| other.answer == party.answer) {
                    let error = compare.as_mut().map(|compare| compare(leader, party.first));
                    others.insert(party.answer.to_owned(), error.transpose()?.flatten());
                }
            }
            return Ok(Ok(Majority { leader, others }));
        }
        (most, parties) = (most.max(votes.len()), apart);
    }
    let message = match total {
        1 => "only one variant gave an output, so there is none to check it against".to_owned(),
        _ => format!("no output has a majority: at most {most} of {total} variants agree"),
    };
    let fix = "give `expect` or `reference`; for a buffer that may differ, `check = false`; for rounding, rtol";
    let evidence = example.as_ref().map(Error::message).unwrap_or_default();
    Ok(Err(Error::new(Code::WrongResult, message).with_evidence(evidence).with_fix(fix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each variant is its checksum, then its launch. Checksums with the same letter are one output.
    fn wrong_answers(variants: &[(&str, &str)], has_gpu: bool) -> Result<Vec<(String, bool)>> {
        let ballot = |(number, (answer, launch)): (usize, &(&'static str, &'static str))| Ballot {
            number,
            answer,
            launch,
        };
        let variants: Vec<_> = variants
            .iter()
            .map(|(a, b)| (&*a.to_string().leak(), &*b.to_string().leak()))
            .collect();
        let ballots: Vec<_> = variants.iter().enumerate().map(ballot).collect();
        let mut compare = |leader: usize, other: usize| {
            let differs = !variants[leader].0.eq_ignore_ascii_case(variants[other].0);
            Ok(differs.then(|| Error::new(Code::WrongResult, "c[0] differs")))
        };
        let majority = count(&ballots, has_gpu.then_some(&mut compare)).unwrap()?;
        let mut others: Vec<_> =
            majority.others.into_iter().map(|(it, error)| (it, error.is_some())).collect();
        others.sort();
        Ok(others)
    }

    #[test]
    fn the_minority_is_wrong_even_if_it_came_first() {
        let variants = [("x", "1"), ("a", "2"), ("a", "3")];
        assert_eq!(wrong_answers(&variants, true).unwrap(), [("x".to_owned(), true)]);
        assert_eq!(wrong_answers(&variants, false).unwrap(), [("x".to_owned(), false)]);
    }

    #[test]
    fn checksums_of_one_output_vote_together_against_a_larger_party() {
        let variants = [("x", "1"), ("x", "2"), ("ab", "3"), ("Ab", "4"), ("AB", "5")];
        assert_eq!(wrong_answers(&variants, true).unwrap(), [("x".to_owned(), true)]);
        assert!(wrong_answers(&variants, false).is_err());
    }

    #[test]
    fn half_is_no_majority_and_neither_are_copies_of_one_launch() {
        let error =
            wrong_answers(&[("a", "1"), ("a", "2"), ("b", "3"), ("b", "4")], true).unwrap_err();
        assert!(error.message().contains("2 of 4") && error.evidence() == Some("c[0] differs"));
        assert!(wrong_answers(&[("a", "1"), ("a", "1"), ("a", "1")], true).is_err());
        let copies = [("x", "1"), ("x", "1"), ("x", "1"), ("a", "2"), ("a", "3")];
        assert_eq!(wrong_answers(&copies, true).unwrap(), [("x".to_owned(), true)]);
    }
}
