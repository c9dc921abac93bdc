//! The rules for topics, written for plainness alone.

pub fn is_topic_name(text: &str) -> bool {
    let is_noncharacter = |code| matches!(code, 0xFDD0..=0xFDEF) || code % 0x1_0000 >= 0xFFFE;
    let is_barred = |it: char| it.is_control() || "+#".contains(it) || is_noncharacter(it as u32);
    !text.is_empty() && !text.contains(is_barred)
}

/// A filter that is neither shared nor a name.
pub fn is_pattern(text: &str) -> bool {
    let pattern = text.strip_prefix("$match/").unwrap_or(text);
    let levels = Vec::from_iter(pattern.split('/'));
    let is_level = |(index, level): (usize, &&str)| {
        *level == "+" || *level == "#" && index + 1 == levels.len() || !level.contains(['+', '#'])
    };
    !pattern.is_empty()
        && !text.starts_with("$address/")
        && !text.starts_with("$assert/")
        && levels.iter().enumerate().all(is_level)
}

pub fn matches(filter: &str, topic: &str) -> bool {
    let gapped = filter.strip_prefix("$match/");
    let (pattern, levels) = (gapped.unwrap_or(filter), Vec::from_iter(topic.split('/')));
    // How many levels of the topic the pattern can have taken so far.
    let mut taken = vec![0];
    for wanted in pattern.split('/') {
        taken = match taken.first() {
            None => return false,
            Some(&least) if wanted == "#" || wanted == "**" && gapped.is_some() => {
                (least..=levels.len()).collect()
            }
            Some(_) => {
                let fits =
                    |at: &usize| levels.get(*at).is_some_and(|&it| ["+", it].contains(&wanted));
                taken.into_iter().filter(fits).map(|at| at + 1).collect()
            }
        };
    }
    taken.contains(&levels.len()) && (pattern.starts_with('$') || !topic.starts_with('$'))
}
