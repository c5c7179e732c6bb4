//! The functions that PostgreSQL has and Unlatch lacks.

const NAMES: &str = "\
    abbrev acldefault aclexplode acosd amvalidate any_value area array_to_tsvector asind atan2d \
    atand bittypmodin bool box bpchar bpchartypmodin brin_desummarize_range \
    brin_summarize_new_values brin_summarize_range bytea casefold cash_words center char cidr \
    circle convert cosd cotd crc32 crc32c cume_dist current_query current_schemas currtid2 \
    cursor_to_xml cursor_to_xmlschema database_to_xml database_to_xml_and_xmlschema \
    database_to_xmlschema datemultirange daterange daterange_canonical daterange_subdiff \
    dense_rank dexp diagonal diameter dlog1 dlog10 dround dtrunc erf erfc first_value gamma \
    get_current_ts_config getdatabaseencoding getpgusername gin_clean_pending_list height \
    icu_unicode_version inet_client_addr inet_client_port inet_server_addr inet_server_port \
    interval intervaltypmodin is_normalized isclosed ishorizontal isopen isparallel \
    isperp isvertical json_agg json_agg_strict json_array_elements json_array_elements_text \
    json_array_length json_each json_each_text json_object json_object_agg \
    json_object_agg_strict json_object_agg_unique json_object_agg_unique_strict json_object_keys \
    json_populate_record json_to_record json_to_tsvector json_typeof jsonb_agg jsonb_agg_strict \
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_each jsonb_each_text \
    jsonb_object jsonb_object_agg jsonb_object_agg_strict jsonb_object_agg_unique \
    jsonb_object_agg_unique_strict jsonb_object_keys jsonb_path_exists jsonb_path_exists_tz \
    jsonb_path_match jsonb_path_match_tz jsonb_path_query jsonb_path_query_array \
    jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz \
    jsonb_path_query_tz jsonb_populate_record jsonb_to_record jsonb_to_tsvector jsonb_typeof lag \
    last_value lead lgamma like line lo_close lo_creat lo_create lo_export lo_from_bytea lo_get \
    lo_import lo_lseek lo_lseek64 lo_open lo_put lo_tell lo_tell64 lo_truncate lo_truncate64 \
    lo_unlink loread lowrite lseg macaddr macaddr8 macaddr8_set7bit makeaclitem mode money \
    multirange mxid_age nameconcatoid normalize notlike npoints nth_value ntile num_nonnulls \
    num_nulls numerictypmodin nummultirange numnode numrange numrange_subdiff oidvectortypes \
    pclose percent_rank percentile_cont percentile_disc pg_notification_queue_usage \
    phraseto_tsquery plainto_tsquery point polygon popen query_to_xml query_to_xml_and_xmlschema \
    query_to_xmlschema querytree radius random_normal range_agg rank regclass row_number \
    row_security_active satisfies_hash_partition schema_to_xml schema_to_xml_and_xmlschema \
    schema_to_xmlschema setseed setweight shobj_description similar_escape sind slope strip \
    suppress_redundant_updates_trigger system_user table_to_xml table_to_xml_and_xmlschema \
    table_to_xmlschema tand textlen time timestamptypmodin timestamptztypmodin timetypmodin \
    timetz timetztypmodin to_ascii to_json to_jsonb to_regcollation to_regoper to_regoperator \
    to_regproc to_regprocedure to_tsquery to_tsvector ts_debug ts_delete ts_filter ts_headline \
    ts_lexize ts_parse ts_rank ts_rank_cd ts_rewrite ts_stat ts_token_type tsmultirange \
    tsquery_phrase tsrange tsrange_subdiff tstzmultirange tstzrange tstzrange_subdiff \
    tsvector_to_array tsvector_update_trigger tsvector_update_trigger_column txid_current \
    txid_current_if_assigned txid_current_snapshot txid_snapshot_xip txid_snapshot_xmax \
    txid_snapshot_xmin txid_status txid_visible_in_snapshot unicode_assigned unicode_version \
    unique_key_recheck unistr varbit varbittypmodin varchar varchartypmodin websearch_to_tsquery \
    width xid xml_is_well_formed xml_is_well_formed_content xml_is_well_formed_document xmlagg \
    xmlcomment xmlexists xmltext xmlvalidate xpath xpath_exists";

/// Whether a name that no built-in has should be refused, rather than said not to exist.
pub fn is_unbuilt(name: &str) -> bool {
    NAMES.split(' ').any(|known| known == name)
}
