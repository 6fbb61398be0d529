/* What is taken out of a settings file, and what stays. No case's result may hold the word HUSH. */
#include "unit.h"

#include "sandbox/plan/credentials.h"
#include "sandbox/plan/settings_filter.h"

static void check(enum settings_format format, const char *text, const char *expected)
{
    AUTO_ARENA struct arena arena = {0};
    struct filtered_settings out = settings_filter(&arena, &(struct settings_file){.format = format}, text);
    if (expected)
        assert_string_equal(out.text, expected);
    else
        assert_null(out.text);
}

TEST(a_credential_goes_with_all_the_lines_of_its_value)
{
    static const char *const cases[][2] = {
        {"a=1\n//r.test/:_authToken=HUSH\nb=2", "a=1\nb=2\n"},
        {"a=1\r\n_auth = \"HUSH\"\r\n  b=2\r\n", "a=1\n  b=2\n"},
        {"a=1\r_password=HUSH\rb=2", "a=1\nb=2\n"},
        {"# _authToken=HUSH\n; HUSH\na=1 # was HUSH\n", "a=1\n"},
        {"\"//r.test/:_authToken\" \"HUSH\"\nregistry \"https://r.test\"", "registry \"https://r.test\"\n"},
        {"r:\n  npmAuthToken: >\n    HUSH\n  x: 1\ny: 2", "r:\n  x: 1\ny: 2\n"},
        {"auth:\n  user: HUSH\nsecrets:\n- HUSH\ny: 2", "y: 2\n"},
        {"token = \"\"\"\nHUSH\n\"\"\"\nb = 2", "b = 2\n"},
        {"headers = [\n\"HUSH\",\n]\nb = 2", "b = 2\n"},
        {"r = { index = \"x\", token = \"HUSH\" }\nb = 2", "r = { index = \"x\"}\nb = 2\n"},
        {"\"@s\" = { username = \"HUSH\", password = \"HUSH\", url = \"u\" }", "\"@s\" = { url = \"u\" }\n"},
        {"r = { token = \"HUSH,HUSH\", url = \"u\" }\nb = 2", "b = 2\n"},
        {"headers = { a = \"HUSH\" }\nb = 2", "b = 2\n"},
        {"signingPassword=HU\\\nSH\nb=2", "b=2\n"},
        {"[credentials]\nme = HUSH\n[net]\nretry = 2", "[net]\nretry = 2\n"},
        {"mine=ghp_HUSH0123456789abcdefghij\nb=2", "b=2\n"},
        {"RELEASE_STOREPASS=HUSH\nRELEASE_KEYPASS=HUSH\nb=2", "b=2\n"},
        {"https-proxy=http://p.test:3128\nb=2", "b=2\n"},
        {"channels:\n  - https://c.test/t/HUSH/own\n  - forge", "channels:\n  - forge\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check(SETTINGS_LINES, cases[i][0], cases[i][1]);
}

TEST(a_setting_that_only_sounds_like_a_credential_stays)
{
    static const char *const kept[] = {"@auth0:registry=https://auth.test:8443/npm/\n",
                                       "init-author-name=Ada\n",
                                       "case $a in\nb) c=1\n  ;;\nesac\n",
                                       "GOPROXY=https://g.test,direct\n",
                                       "color = \"#fff\" \n",
                                       "[*.{c,h}]\nindent_size = 4\n",
                                       "extra-index-url =\n    https://a.test/simple\n"};
    for (size_t i = 0; i < COUNT(kept); i++)
        check(SETTINGS_LINES, kept[i], kept[i]);
}

TEST(a_url_loses_its_user_part_and_a_signed_query)
{
    static const char *const cases[][2] = {
        {"https://me:HUSH@a.test/x", "https://a.test/x"},
        {"sparse+https://HUSH@a.test/@scope", "sparse+https://a.test/@scope"},
        {"https://me@b.test:HU@SH@a.test", "https://a.test"},
        {"https://me:HU/SH@a.test/x", "https://a.test/x"},
        {"https://a:HUSH@a.test,https://b:HUSH@b.test|direct", "https://a.test,https://b.test|direct"},
        {"https://a.test/x?access_token=HUSH y", "https://a.test/x y"},
        {"jdbc:sqlserver://a.test;user=me;password=HUSH", "jdbc:sqlserver://a.test"},
        {"ssh://git:HUSH@a.test", "ssh://a.test"},
        {"ssh://git@a.test:22/x https://a.test:8/@s?p=1", "ssh://git@a.test:22/x https://a.test:8/@s?p=1"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(credentials_strip_urls(&arena, cases[i][0]), cases[i][1]);
}

TEST(xml_and_json_lose_whole_elements_or_are_not_given_at_all)
{
    check(SETTINGS_XML,
          "<a><!-- <b>HUSH</b> --><password x='1'><![CDATA[HUSH]]></password> <u>https://x:HUSH@h</u></a>",
          "<a><u>https://h</u></a>");
    check(SETTINGS_XML, "<a><password>HUSH</a>", NULL);
    check(SETTINGS_XML, "<a password='HUSH'/>", NULL);
    check(SETTINGS_JSON, "{\"a\": [1, \"https://x:HUSH@h\"], \"github-oauth\": {\"h\": \"HUSH\"}}",
          "{\"a\":[1,\"https://h\"]}\n");
    check(SETTINGS_JSON, "{\"token\": \"HUSH\"", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_credential_goes_with_all_the_lines_of_its_value),
        cmocka_unit_test(a_setting_that_only_sounds_like_a_credential_stays),
        cmocka_unit_test(a_url_loses_its_user_part_and_a_signed_query),
        cmocka_unit_test(xml_and_json_lose_whole_elements_or_are_not_given_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
