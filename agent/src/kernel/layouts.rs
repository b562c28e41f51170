//! Cuts the kernel's BTF down to the types that the probes name.
//!
//! For each struct that a probe reads, the loader searches every type of the BTF that it is
//! given. With all of the kernel's, that is a third of the agent's start. The format is in the
//! kernel's Documentation/bpf/btf.rst.

use std::collections::HashSet;

const HEADER_BYTES: u32 = 24;
/// The magic number, the version and the flags, as this machine orders them.
const PREAMBLE: [u8; 4] = {
    let magic = 0xeb9f_u16.to_ne_bytes();
    [magic[0], magic[1], 1, 0]
};

const POINTER: u32 = 2;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const TYPEDEF: u32 = 8;
const RESTRICT: u32 = 11;
const TYPE_TAG: u32 = 18;

type Word = [u8; 4];

/// A name's offset, the kind with a count, a size or a type, and then what the kind adds.
#[derive(Clone, Copy)]
struct Type<'a>(&'a [Word]);

impl<'a> Type<'a> {
    /// `None` for a kind that is newer than this code.
    fn split_off(words: &mut &'a [Word]) -> Option<Self> {
        let start = Self(words.get(..3)?);
        let count = (start.word(1) & 0xff_ffff) as usize;
        let added = match start.kind() {
            POINTER | 7..=12 | 16 | TYPE_TAG => 0,
            1 | 14 | 17 => 1,
            ARRAY => 3,
            6 | 13 => 2 * count,
            STRUCT | UNION | 15 | 19 => 3 * count,
            _ => return None,
        };
        words.split_off(..3 + added).map(Self)
    }

    fn word(self, index: usize) -> u32 {
        u32::from_ne_bytes(self.0[index])
    }

    fn kind(self) -> u32 {
        self.word(1) >> 24 & 0x7f
    }

    /// Whether the word at this index is the id of a type that it holds by value.
    fn holds_at(self, index: usize) -> bool {
        match self.kind() {
            ARRAY => index == 3 || index == 4,
            STRUCT | UNION => index > 3 && index % 3 == 1,
            TYPEDEF..=RESTRICT | TYPE_TAG => index == 2,
            _ => false,
        }
    }
}

struct Types<'a> {
    /// From id 1, since 0 is `void`.
    all: Vec<Type<'a>>,
    strings: &'a [u8],
}

impl<'a> Types<'a> {
    fn parse(btf: &'a [u8]) -> Option<Self> {
        let header = btf.strip_prefix(&PREAMBLE)?.as_chunks().0.first_chunk()?;
        let [body, types, types_length, strings, strings_length] =
            header.map(|word| u32::from_ne_bytes(word) as usize);
        let section = |start, length| btf.get(body..)?.get(start..)?.get(..length);
        let (mut words, mut all) = (section(types, types_length)?.as_chunks().0, Vec::new());
        while !words.is_empty() {
            all.push(Type::split_off(&mut words)?);
        }
        let strings = section(strings, strings_length)?;
        Some(Self { all, strings })
    }

    /// Each struct, union and typedef, with its id. A name ends at `___`, which marks a variant.
    fn named(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        (1..).zip(&self.all).filter_map(|(id, item)| {
            let start = item.word(0) as usize;
            let is_named = matches!(item.kind(), STRUCT | UNION | TYPEDEF) && start != 0;
            let rest = self.strings.get(start..).filter(|_| is_named)?;
            let name = rest.split(|byte| *byte == 0).next()?;
            let variant = name.windows(3).position(|three| three == b"___");
            Some((id, &name[..variant.unwrap_or(name.len())]))
        })
    }
}

/// The types of `kernel` that have a namesake in `probes`, and all that those hold by value.
/// Pointers lead to `void`. `None` if either is not BTF as this code knows it.
pub fn named_by(probes: &[u8], kernel: &[u8]) -> Option<Vec<u8>> {
    let (probes, kernel) = (Types::parse(probes)?, Types::parse(kernel)?);
    let wanted: HashSet<_> = probes.named().map(|(_, name)| name).collect();
    let namesakes = kernel.named().filter(|(_, name)| wanted.contains(name));
    let mut kept: Vec<usize> = namesakes.map(|(id, _)| id).collect();
    let mut new_ids = vec![0_u32; kernel.all.len() + 1];
    for (new_id, id) in (1..).zip(&kept) {
        new_ids[*id] = new_id;
    }

    let (mut types, mut written) = (Vec::new(), 0);
    while let Some(id) = kept.get(written) {
        let item = kernel.all[id - 1];
        for index in 0..item.0.len() {
            let mut word = item.word(index);
            if item.kind() == POINTER && index == 2 {
                word = 0;
            } else if item.holds_at(index) && word != 0 {
                let new_id = new_ids.get_mut(word as usize)?;
                if *new_id == 0 {
                    kept.push(word as usize);
                    *new_id = kept.len().try_into().ok()?;
                }
                word = *new_id;
            }
            types.extend(word.to_ne_bytes());
        }
        written += 1;
    }
    let types_length = types.len().try_into().ok()?;
    let strings_length = kernel.strings.len().try_into().ok()?;
    let header = [HEADER_BYTES, 0, types_length, types_length, strings_length];
    let header = header.map(u32::to_ne_bytes);
    Some([&PREAMBLE, header.as_flattened(), &types, kernel.strings].concat())
}

#[cfg(test)]
mod tests {
    use aya::{Btf, Endianness};
    use aya_obj::Object;

    use super::{
        super::{preflight::DEFAULT_BTF, probes::OBJECT},
        *,
    };

    fn own_btf() -> Vec<u8> {
        Object::parse(OBJECT).unwrap().btf.unwrap().to_bytes()
    }

    fn instructions(btf: Option<&[u8]>) -> Vec<String> {
        let mut object = Object::parse(OBJECT).unwrap();
        if let Some(btf) = btf {
            let btf = Btf::parse(btf, Endianness::default()).unwrap();
            object.relocate_btf(&btf).unwrap();
        }
        let all = object.functions.values().flat_map(|it| &it.instructions);
        all.map(|instruction| format!("{instruction:?}")).collect()
    }

    #[test]
    fn the_probes_come_out_the_same_as_with_all_of_the_kernels_types() {
        let Ok(whole) = std::fs::read(DEFAULT_BTF) else {
            assert!(std::env::var_os("CI").is_none(), "the kernel has no BTF");
            return eprintln!("skipped: the kernel has no BTF");
        };
        let cut = named_by(&own_btf(), &whole).unwrap();
        let count = |btf| Types::parse(btf).unwrap().all.len();
        assert!(count(&cut) < count(&whole) / 10);
        let expected = instructions(Some(&whole));
        assert!(instructions(Some(&cut)) == expected);
        assert!(instructions(None) != expected);
    }

    #[test]
    fn what_is_cut_short_or_of_a_new_kind_is_left_to_the_loader() {
        let own = own_btf();
        assert!(named_by(&own, &own).is_some());
        for length in [0, 10, 30, own.len() - 1] {
            assert_eq!(named_by(&own, &own[..length]), None, "{length}");
        }
        let mut newer = own.clone();
        newer[HEADER_BYTES as usize + 4..][..4].copy_from_slice(&(31_u32 << 24).to_ne_bytes());
        assert_eq!(named_by(&own, &newer), None);
    }
}
