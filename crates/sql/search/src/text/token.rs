//! The kinds of token that the parser tells apart.

macro_rules! kinds {
    ($($kind:ident $alias:literal $description:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind),* }

        /// The alias and the description of each, in the order of their numbers.
        pub const KINDS: &[(&str, &str)] = &[$(($alias, $description)),*];
    };
}

kinds! {
    AsciiWord "asciiword" "Word, all ASCII";
    Word "word" "Word, all letters";
    NumWord "numword" "Word, letters and digits";
    Email "email" "Email address";
    Url "url" "URL";
    Host "host" "Host";
    Scientific "sfloat" "Scientific notation";
    Version "version" "Version number";
    NumPart "hword_numpart" "Hyphenated word part, letters and digits";
    Part "hword_part" "Hyphenated word part, all letters";
    AsciiPart "hword_asciipart" "Hyphenated word part, all ASCII";
    Blank "blank" "Space symbols";
    Tag "tag" "XML tag";
    Protocol "protocol" "Protocol head";
    NumCompound "numhword" "Hyphenated word, letters and digits";
    AsciiCompound "asciihword" "Hyphenated word, all ASCII";
    Compound "hword" "Hyphenated word, all letters";
    UrlPath "url_path" "URL path";
    File "file" "File or path name";
    Decimal "float" "Decimal notation";
    Signed "int" "Signed integer";
    Unsigned "uint" "Unsigned integer";
    Entity "entity" "XML entity";
}

impl Kind {
    /// Whether its parts follow it as tokens of their own.
    pub fn has_parts(self) -> bool {
        matches!(self, Self::Url | Self::NumCompound | Self::AsciiCompound | Self::Compound)
    }

    pub fn is_indexed(self) -> bool {
        !matches!(self, Self::Blank | Self::Tag | Self::Protocol | Self::Entity)
    }

    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Scientific | Self::Version | Self::Decimal | Self::Signed | Self::Unsigned
        )
    }
}

#[derive(Clone, Copy)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t [u8],
}
