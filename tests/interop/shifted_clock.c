/* Preloaded into one process, it adds the seconds in the file $CLOCK_SHIFT to its wall clock. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_REALTIME) {
        char seconds[32] = {0};
        int file = open(getenv("CLOCK_SHIFT"), O_RDONLY);
        if (read(file, seconds, sizeof seconds - 1) > 0) time->tv_sec += atol(seconds);
        close(file);
    }
    return result;
}
