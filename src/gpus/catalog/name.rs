//! Matches GPU names as nvidia-smi prints them and as people write them.

use super::{
    GPUS, Gpu, card, partition,
    spelling::{essence, squeezed},
};

/// All the rows that a name may mean.
pub(super) fn fitting(wanted: &str) -> Vec<&'static Gpu> {
    let wanted = without_count(wanted.trim());
    // Before all else: "RTX 3070 ..." is a longer name than that of the RTX 3070.
    if let Some(start) = wanted.strip_suffix("...").or(wanted.strip_suffix('…')) {
        return beginning_with(start);
    }
    let cards = card::fitting(wanted);
    if !cards.is_empty() {
        return cards;
    }
    partition::mig_instances(wanted).or_else(|| partition::vgpus(wanted)).unwrap_or_default()
}

/// The name of one GPU out of `8x H100`, `gpu_8x_h100`, `H100x8` or `H100:8`.
fn without_count(name: &str) -> &str {
    let is_count = |text: &str| essence(text).parse::<u8>().is_ok();
    if let Some((count, rest)) = name.split_once(['x', 'X', '×'])
        && is_count(count)
    {
        return rest;
    }
    // A count comes after the model's number, unlike the 150 of "MX150".
    if let Some((rest, count)) = name.rsplit_once(['x', 'X', '×', ':'])
        && count.trim().parse::<u8>().is_ok()
        && rest.contains(|c: char| c.is_ascii_digit())
    {
        return rest;
    }
    name
}

/// The cards whose names nvidia-smi's table cuts short to `start`. Old drivers print no "NVIDIA".
fn beginning_with(start: &str) -> Vec<&'static Gpu> {
    let plain = |name: &str| name.to_lowercase().trim_start_matches("nvidia ").to_owned();
    let start = plain(start);
    let fits = |name| !start.is_empty() && plain(name).starts_with(&start);
    GPUS.iter().filter(|gpu| !gpu.mig && gpu.name.is_some_and(fits)).collect()
}

/// Whether `part` occurs in any name of `gpu`, or in its family's.
pub(super) fn mentions(gpu: &Gpu, part: &str) -> bool {
    if part.is_empty() {
        return true;
    }
    let part = squeezed(part);
    let names = [Some(gpu.slug), gpu.name, gpu.variant, gpu.family()].into_iter().flatten();
    names.chain(gpu.aliases.split_whitespace()).any(|name| squeezed(name).contains(&part))
}

#[cfg(test)]
mod tests {
    use super::super::find;

    fn slugs(name: &str) -> String {
        crate::base::text::join(find(name).unwrap_or_default().iter().map(|gpu| gpu.slug), " ")
    }

    fn assert_fit(cases: &[(&str, &str)]) {
        for (name, expected) in cases {
            let mut found: Vec<_> = slugs(name).split(' ').map(String::from).collect();
            found.sort();
            assert_eq!(found.join(" "), *expected, "{name}");
        }
    }

    #[test]
    fn names_are_read_as_people_write_them() {
        assert_fit(&[
            ("H100 SXM5", "h100-sxm"),
            ("NVIDIA_H100_80GB_HBM3", "h100-sxm"),
            ("h100 80 GB", "h100-pcie h100-sxm"),
            ("nvidia/nvidia-h100", "h100-96gb h100-nvl h100-pcie h100-sxm h100-sxm-94gb"),
            ("NVIDIA H100", "h100-96gb h100-nvl h100-pcie h100-sxm h100-sxm-94gb"),
            ("nvidia/geforce-rtx-3090-ti", "rtx-3090-ti"),
            ("nvidia/nvidia-t4", "t4"),
            ("nvidia/jetson-agx-xavier", "jetson-agx-xavier-16gb jetson-agx-xavier-32gb"),
            ("a100-80gb-sxm4", "a100-sxm-80gb"),
            ("  RTX4090 ", "rtx-4090"),
            ("4070 super", "rtx-4070-super"),
            ("GeForce RTX 3080", "rtx-3080-10gb rtx-3080-12gb"),
            ("NVIDIA H800", "h800-sxm"),
            ("h800", "h800-pcie h800-sxm"),
            ("h100 sxm mig 1g.10gb", "h100-sxm-mig-1g.10gb"),
            ("a10", "a10"),
            ("rtx 2080", "rtx-2080"),
            ("GeForce RTX 2060", "rtx-2060 rtx-2060-12gb"),
        ]);
        assert_eq!(slugs("Orin").split(' ').count(), 7);
        assert_eq!(slugs("Orin (nvgpu)"), slugs("Orin"));
    }

    #[test]
    fn a_price_list_may_add_what_is_true_and_leave_out_the_product_line() {
        assert_fit(&[
            ("NVIDIA B300 SXM6 PC", "b300-sxm"),
            ("b200-sxm", "b200"),
            ("b200-180gb", "b200"),
            ("h200-sxm5", "h200-sxm"),
            ("H200 141G", "h200-nvl h200-sxm"),
            ("8x HGX H200", "h200-sxm"),
            ("k80:4", "k80"),
            ("V100S_32Gx2", "v100s-pcie-32gb"),
            ("GeForce MX150", "mx150"),
            ("RTX 4070S Ti", "rtx-4070-ti-super"),
            ("RTX 5880", "rtx-5880-ada"),
            ("RTX 4500", "rtx-4500-ada rtx-pro-4500"),
            ("T1000", "t1000-4gb t1000-8gb"),
            ("Titan X", "gtx-titan-x titan-x-pascal"),
        ]);
    }

    #[test]
    fn a_name_that_is_cut_short_fits_all_that_begin_so() {
        assert_fit(&[
            ("NVIDIA A100-SXM...", "a100-sxm-40gb a100-sxm-80gb"),
            ("NVIDIA GeForce RTX 3070 ...", "rtx-3070-laptop rtx-3070-ti rtx-3070-ti-laptop"),
        ]);
    }

    #[test]
    fn a_mig_profile_is_that_of_the_board() {
        assert_fit(&[
            ("A30 1g.6gb+me", "a30-mig-1g.6gb"),
            ("NVIDIA-H200-MIG-1g.18gb", "h200-sxm-mig-1g.18gb"),
            ("h100 mig 1g.10gb", "h100-pcie-mig-1g.10gb h100-sxm-mig-1g.10gb"),
        ]);
    }

    #[test]
    fn a_vgpu_has_the_sms_of_its_board_or_instance_and_not_the_memory() {
        let cases = [
            ("NVIDIA A10-24Q", "a10"),
            ("NVIDIA H800-80C", "h800-pcie"),
            ("GRID A100X-20C", "a100-sxm-40gb"),
            ("GRID RTX6000-4Q", "quadro-rtx-6000"),
            ("NVIDIA RTX6000-Ada-4Q", "rtx-6000-ada"),
            ("A100-1-5C", "a100-pcie-40gb-mig-1g.5gb"),
            ("NVIDIA H100XM-1-10CME", "h100-sxm-mig-1g.10gb"),
        ];
        assert_fit(&cases);
        for (name, _) in cases {
            assert_eq!(find(name).unwrap()[0].device().total_memory_bytes, None, "{name}");
        }
    }

    #[test]
    fn a_similar_model_is_never_taken() {
        for name in [
            "rtx-4090-ti",
            "rtx-3070-super",
            "gtx 2080",
            "titan",
            "h10",
            "a100-20gb",
            "nvidia",
            "",
            "h100 sxm mig",
            "h100 sxm4",
            "b200 pcie",
            "l40s 24gb",
            "rtx 4090 48gb",
            "rtx 4500 ada laptop",
            "NVIDIA ...",
            "1g.35gb",
            "h800 1g.10gb",
            "a30 1g.5gb",
            "a100 mig 1c.3g.20gb",
            "A10-48Q",
            "A10-1-4C",
            "H100-94C",
            "NVIDIA H800L-47C",
            "4q",
            "é g1gb",
        ] {
            assert_eq!(slugs(name), "", "{name}");
        }
    }
}
