//! The shop's languages, and which of them a request asks for.

use std::{borrow::Cow, collections::HashMap};

use axum::http::{HeaderMap, header::ACCEPT_LANGUAGE};
use fluent_templates::{LanguageIdentifier, Loader, langid, static_loader};

static_loader! {
    static TEXTS = {
        locales: "./locales",
        fallback_language: "en",
        // The marks would end up in titles and in what people copy, and both languages run left to right.
        customise: |bundle| bundle.set_use_isolating(false),
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    English,
    Chinese,
}

impl Language {
    pub fn from_tag(tag: &str) -> Option<Self> {
        let primary = tag.trim().split(['-', '_']).next()?;
        [("en", Self::English), ("zh", Self::Chinese)]
            .into_iter()
            .find(|(known, _)| primary.eq_ignore_ascii_case(known))
            .map(|x| x.1)
    }

    pub fn of_browser(headers: &HeaderMap) -> Self {
        let ranges = headers.get(ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()).unwrap_or_default().split(',');
        let weighed = ranges.filter_map(|range| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            Some((Self::from_tag(tag)?, weight.trim().strip_prefix("q=")?.parse::<f32>().ok()?))
        });
        weighed.fold((Self::English, 0.0), |best, next| if next.1 > best.1 { next } else { best }).0
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    pub fn other(self) -> Self {
        if self == Self::English { Self::Chinese } else { Self::English }
    }

    pub fn text(self, key: &str, arguments: &[(&'static str, String)]) -> Option<String> {
        static ENGLISH: LanguageIdentifier = langid!("en");
        static CHINESE: LanguageIdentifier = langid!("zh-CN");
        let arguments: HashMap<_, _> =
            arguments.iter().map(|(name, value)| (Cow::from(*name), value.as_str().into())).collect();
        TEXTS.try_lookup_with_args(if self == Self::English { &ENGLISH } else { &CHINESE }, key, &arguments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_browsers_most_wanted_language_that_we_have_is_chosen() {
        for (header, language) in [
            ("zh-CN,zh;q=0.9,en;q=0.8", Language::Chinese),
            ("de, en;q=0.5, ZH-Hans;q=0.7", Language::Chinese),
            ("en-GB,zh", Language::English),
            ("zh;q=0, fr", Language::English),
            (";;,q=", Language::English),
        ] {
            let headers = HeaderMap::from_iter([(ACCEPT_LANGUAGE, header.parse().unwrap())]);
            assert_eq!(Language::of_browser(&headers), language, "{header}");
        }
    }

    #[test]
    fn both_languages_have_the_same_texts() {
        let keys = |folder: &str| {
            let files = ["storefront", "console"]
                .map(|file| format!("{}/locales/{folder}/{file}.ftl", env!("CARGO_MANIFEST_DIR")));
            let text = files.map(|file| std::fs::read_to_string(file).unwrap()).concat();
            text.lines().filter_map(|line| Some(line.split_once(" = ")?.0.to_owned())).collect::<Vec<_>>()
        };
        assert_eq!(keys("en"), keys("zh-CN"));
    }
}
