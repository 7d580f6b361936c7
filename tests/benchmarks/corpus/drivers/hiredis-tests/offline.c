/* Tests of the parts of hiredis that need no server. */
#include <stdio.h>
#include <string.h>
#include "hiredis.h"
#include "sds.h"

static int failures;

#define CHECK(condition) \
    if (!(condition)) failures++, printf("FAIL %s: %s\n", __func__, #condition)

static redisReply *parse(const char *text) {
    redisReader *reader = redisReaderCreate();
    void *reply = NULL;
    redisReaderFeed(reader, text, strlen(text));
    redisReaderGetReply(reader, &reply);
    redisReaderFree(reader);
    return reply;
}

static void test_integers(void) {
    redisReply *reply = parse(":-9223372036854775807\r\n");
    CHECK(reply && reply->integer == -9223372036854775807LL);
    freeReplyObject(reply);
    CHECK(parse(":9223372036854775808\r\n") == NULL);
}

static void test_nested_arrays(void) {
    redisReply *reply = parse("*2\r\n*2\r\n$3\r\nfoo\r\n$-1\r\n+OK\r\n");
    CHECK(reply && reply->elements == 2);
    CHECK(reply && strcmp(reply->element[0]->element[0]->str, "foo") == 0);
    CHECK(reply && reply->element[0]->element[1]->type == REDIS_REPLY_NIL);
    CHECK(reply && strcmp(reply->element[1]->str, "OK") == 0);
    freeReplyObject(reply);
}

static void test_maps(void) {
    redisReply *reply = parse("%2\r\n+on\r\n#t\r\n+pi\r\n,3.5\r\n");
    CHECK(reply && reply->type == REDIS_REPLY_MAP && reply->elements == 4);
    CHECK(reply && reply->element[1]->integer == 1);
    CHECK(reply && reply->element[3]->dval == 3.5);
    freeReplyObject(reply);
}

static void test_format(void) {
    char *command = NULL;
    int length = redisFormatCommand(&command, "SET %s %b %05d", "key", "a\0b", (size_t)3, 42);
    const char wanted[] = "*4\r\n$3\r\nSET\r\n$3\r\nkey\r\n$3\r\na\0b\r\n$5\r\n00042\r\n";
    CHECK(length == sizeof wanted - 1 && memcmp(command, wanted, length) == 0);
    redisFreeCommand(command);
}

static void test_trim_and_range(void) {
    sds text = sdstrim(sdsnew("xxciaoyyy"), "xy");
    CHECK(strcmp(text, "ciao") == 0);
    sdsrange(text, 1, -2);
    CHECK(sdslen(text) == 2 && strcmp(text, "ia") == 0);
    sdsfree(text);
}

static void test_split_arguments(void) {
    int count = 0;
    sds *words = sdssplitargs("set 'a b' \"\\x41\\n\"", &count);
    CHECK(count == 3 && strcmp(words[1], "a b") == 0 && strcmp(words[2], "A\n") == 0);
    sdsfreesplitres(words, count);
}

int main(void) {
    setbuf(stdout, NULL);
    test_integers();
    test_nested_arrays();
    test_maps();
    test_format();
    test_trim_and_range();
    test_split_arguments();
    return failures > 0;
}
