CFLAGS = -std=c99 -O0 -Wall
OBJS = alloc.o async.o hiredis.o net.o read.o sds.o offline.o

check: offline
	./offline

offline: $(OBJS)
	$(CC) -o $@ $(OBJS)
