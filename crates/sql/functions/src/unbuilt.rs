//! The functions that PostgreSQL has.

/// One a line. `make facts` writes them.
const NAMES: &str = include_str!("unbuilt.txt");

/// Likewise for the extensions that are built in.
const OF_EXTENSIONS: &str = "\
    armor daitch_mokotoff dearmor decrypt decrypt_iv dmetaphone dmetaphone_alt encrypt encrypt_iv \
    hstore_to_json_loose hstore_to_jsonb_loose metaphone pgp_armor_headers pgp_key_id \
    pgp_pub_decrypt pgp_pub_decrypt_bytea pgp_pub_encrypt pgp_pub_encrypt_bytea pgp_sym_decrypt \
    pgp_sym_decrypt_bytea pgp_sym_encrypt pgp_sym_encrypt_bytea populate_record";

/// Whether a name that no built-in has should be refused, rather than said not to exist.
pub fn is_unbuilt(name: &str) -> bool {
    NAMES.lines().chain(OF_EXTENSIONS.split(' ')).any(|known| known == name)
}
