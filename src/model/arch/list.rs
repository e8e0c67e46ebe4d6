//! Lists of compile targets, in the spellings of nvcc, CMake and PyTorch.

use super::{Arch, Variant, table::ARCHS};
use crate::{Code, Error, Target, base::error::Result};
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
enum ArchSet {
    One(Arch),
    Family(&'static str),
    Native,
    All,
    AllMajor,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ArchEntry {
    archs: ArchSet,
    machine_code: bool,
    ptx: bool,
}

/// A list of targets as people write it, such as `80;9.0a;12.0+PTX`.
///
/// Entries are separated by commas, semicolons or spaces, in any case and with any stray quotes.
///
/// | Entry | Builds |
/// |---|---|
/// | `90`, `9.0`, `sm_90a`, `100f`, `90-real` | Machine code |
/// | `compute_90`, `90-virtual` | PTX |
/// | `8.6+PTX` | Both |
/// | `ampere` | Machine code for each capability of the family |
/// | `native` | Machine code for the local GPUs |
/// | `all`, `all-major` | What nvcc builds for those words |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchList(Vec<ArchEntry>);

impl ArchSet {
    fn parse(name: &str) -> Result<Self> {
        match name {
            "native" => Ok(Self::Native),
            "all" => Ok(Self::All),
            "all-major" => Ok(Self::AllMajor),
            _ => match family_named(name) {
                Some(family) => Ok(Self::Family(family)),
                None => Ok(Self::One(name.parse()?)),
            },
        }
    }
}

fn family_named(name: &str) -> Option<&'static str> {
    // Most names are numbers, and those need not wait for the table to load.
    if name.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let name = if name == "lovelace" { "ada" } else { name };
    ARCHS.iter().filter_map(|facts| facts.family).find(|family| family.eq_ignore_ascii_case(name))
}

impl ArchEntry {
    fn parse(word: &str, bare_has_ptx: bool) -> Result<Self> {
        let entry =
            |name, machine_code, ptx| Ok(Self { archs: ArchSet::parse(name)?, machine_code, ptx });
        if let Some(name) = word.strip_suffix("+ptx") {
            entry(name, true, true)
        } else if let Some(name) = word.strip_suffix("-real") {
            entry(name, true, false)
        } else if let Some(name) = word.strip_suffix("-virtual") {
            entry(name, false, true)
        } else if word.starts_with("compute") {
            entry(word, false, true)
        } else {
            let is_bare = word.starts_with(|c: char| c.is_ascii_digit());
            entry(word, true, is_bare && bare_has_ptx)
        }
    }
}

/// The plain ones of `offered` or, if there are none, those of the newest toolkit.
fn plain_archs(offered: &[Arch]) -> Vec<Arch> {
    let plain: Vec<_> =
        offered.iter().copied().filter(|arch| arch.variant() == Variant::Plain).collect();
    if !plain.is_empty() {
        return plain;
    }
    let current =
        ARCHS.iter().filter(|facts| facts.first_toolkit.is_some() && facts.last_toolkit.is_none());
    current.map(|facts| facts.capability.into()).collect()
}

fn family_members(family: &str, plain: &[Arch]) -> Vec<Arch> {
    let members = ARCHS.iter().filter(|facts| facts.family == Some(family));
    let (offered, dropped): (Vec<Arch>, _) =
        members.map(|facts| Arch::from(facts.capability)).partition(|arch| plain.contains(arch));
    // With none left, checking against the toolkit says what is wrong.
    if offered.is_empty() { dropped } else { offered }
}

impl ArchList {
    /// The archs that it names one by one, which do not depend on a toolkit or a GPU.
    #[cfg(feature = "full")]
    pub(crate) fn named(&self) -> impl Iterator<Item = Arch> {
        self.0.iter().filter_map(|entry| match entry.archs {
            ArchSet::One(arch) => Some(arch),
            _ => None,
        })
    }

    /// To CMake, and so in `CUDAARCHS`, a bare number means PTX as well.
    pub(crate) fn parse(text: &str, bare_has_ptx: bool) -> Result<Self> {
        let lower = text.to_lowercase().replace(" +", "+");
        let is_separator = |c: char| c.is_whitespace() || ",;\"'".contains(c);
        let words: Vec<_> = lower.split(is_separator).filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            return Err(Error::new(Code::BadArch, "the list of targets is empty")
                .with_fix("write it like 80,90a"));
        }
        let is_digit = |word: &str| word.len() == 1 && word.as_bytes()[0].is_ascii_digit();
        if let Some([major, minor]) = words.windows(2).find(|pair| is_digit(pair[1]))
            && major.len() <= 2
            && lower.contains(&format!("{major},{minor}"))
        {
            let message =
                format!("\"{major},{minor}\" is ambiguous: a comma separates two targets");
            return Err(
                Error::new(Code::BadArch, message).with_fix(format!("write {major}.{minor}"))
            );
        }
        let entries = words.into_iter().map(|word| ArchEntry::parse(word, bare_has_ptx));
        Ok(Self(entries.collect::<Result<_>>()?))
    }

    pub(crate) fn needs_devices(&self) -> bool {
        self.0.iter().any(|entry| entry.archs == ArchSet::Native)
    }

    /// The archs as they were written, each once, without those of `native`.
    pub(crate) fn in_order(&self) -> Vec<Arch> {
        let mut archs = Vec::new();
        for entry in &self.0 {
            for target in Self(vec![entry.clone()]).expand(&[], &[]) {
                if !archs.contains(&target.arch) {
                    archs.push(target.arch);
                }
            }
        }
        archs
    }

    /// The targets, sorted and each once. `offered` is what the toolkit has, if that is known.
    pub(crate) fn expand(&self, offered: &[Arch], native: &[Target]) -> Vec<Target> {
        let plain = plain_archs(offered);
        let is_major = |arch: &Arch| arch.capability().minor == 0 || *arch == plain[0];
        let majors: Vec<_> = plain.iter().copied().filter(is_major).collect();

        let mut targets = Vec::new();
        for entry in &self.0 {
            let archs = match entry.archs {
                ArchSet::One(arch) => vec![arch],
                ArchSet::All => plain.clone(),
                ArchSet::AllMajor => majors.clone(),
                ArchSet::Family(family) => family_members(family, &plain),
                ArchSet::Native => {
                    targets.extend(native.iter().filter(|target| target.ptx));
                    native.iter().filter(|target| !target.ptx).map(|target| target.arch).collect()
                }
            };
            for arch in archs {
                if entry.machine_code {
                    targets.push(Target::machine_code(arch));
                }
                if entry.ptx {
                    // A GPU's `a` target has no PTX that a later GPU could run.
                    let is_native = entry.archs == ArchSet::Native;
                    let arch = if is_native { arch.capability().into() } else { arch };
                    targets.push(Target { arch, ptx: true });
                }
            }
            if matches!(entry.archs, ArchSet::All | ArchSet::AllMajor)
                && let Some(&arch) = majors.last()
            {
                targets.push(Target { arch, ptx: true });
            }
        }
        targets.sort();
        targets.dedup();
        targets
    }
}

impl FromStr for ArchList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, false)
    }
}

impl From<Arch> for ArchList {
    fn from(arch: Arch) -> Self {
        Self(vec![ArchEntry { archs: ArchSet::One(arch), machine_code: true, ptx: false }])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::{join, noise};

    fn expand(text: &str, bare_has_ptx: bool) -> String {
        let offered =
            ["75", "80", "86", "89", "90", "90a", "120", "121"].map(|name| name.parse().unwrap());
        let native = [Target::machine_code("89".parse().unwrap())];
        join(ArchList::parse(text, bare_has_ptx).unwrap().expand(&offered, &native), " ")
    }

    #[test]
    fn each_kind_of_entry_has_its_meaning() {
        for (text, expected) in [
            ("90", "sm_90"),
            ("'9.0A; 8.6+PTX'", "sm_86 compute_86 sm_90a"),
            ("8.6 +PTX", "sm_86 compute_86"),
            ("compute_90,90-virtual,100f-real", "compute_90 sm_100f"),
            ("Ampere Ada Lovelace", "sm_80 sm_86 sm_89"),
            ("volta", "sm_70 sm_72"),
            ("native+PTX", "sm_89 compute_89"),
            ("all-major", "sm_75 sm_80 sm_90 sm_120 compute_120"),
            ("all", "sm_75 sm_80 sm_86 sm_89 sm_90 sm_120 compute_120 sm_121"),
        ] {
            assert_eq!(expand(text, false), expected, "{text}");
        }
        assert_eq!(expand("80;86-real;sm_90", true), "sm_80 compute_80 sm_86 sm_90");
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_the_cause() {
        for (text, fix) in
            [("8,6", "write 8.6"), ("80 12,0", "write 12.0"), ("90;12", "write 12.0 or 120")]
        {
            assert!(
                text.parse::<ArchList>().unwrap_err().fix().unwrap().starts_with(fix),
                "{text}"
            );
        }
        for text in ["", " ;\"\"", "hoper", "90+", "90-real-virtual", "OFF"] {
            assert_eq!(text.parse::<ArchList>().unwrap_err().code(), Code::BadArch, "{text}");
        }
    }

    #[test]
    fn order_repeats_and_separators_change_nothing() {
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..2000 {
            let mut words =
                vec!["8.0", "80", "SM_90A", "9.0a", "120-virtual", "compute_120", "10.0f"];
            rng.shuffle(&mut words);
            let separators = [",", ";", " ", "\"", "\n"];
            let text: String = words
                .iter()
                .map(|word| format!("{word},{}", noise(&mut rng, &separators, 3)))
                .collect();
            assert_eq!(expand(&text, false), "sm_80 sm_90a sm_100f compute_120", "{text}");
        }
    }

    #[test]
    fn ptx_runs_on_later_gpus_unless_it_has_a_suffix() {
        let chosen = |text: &str, gpu: &str| {
            let targets = text.parse::<ArchList>().unwrap().expand(&[], &[]);
            Target::chosen_for(&targets, gpu.parse().unwrap())
                .map_or("none".into(), |t| t.to_string())
        };
        assert_eq!(chosen("80,86+PTX", "8.9"), "sm_86");
        assert_eq!(chosen("80,86+PTX", "12.0"), "compute_86");
        assert_eq!(chosen("90a+PTX", "10.0"), "none");
        assert_eq!(chosen("compute_100f", "10.3"), "compute_100f");
        assert_eq!(chosen("compute_100f", "12.0"), "none");
    }
}
