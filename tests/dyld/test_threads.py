"""Threads run natively. The emulator has one, and its locks."""

from mac_toolchain import arm64_only, both_architectures, both_encodings

from dyld.programs import main, output


@both_encodings
def test_threads_share_locks_and_keep_their_own_variables(mac):
    before = """
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        static pthread_key_t key;
        static pthread_t threads[8];
        static _Thread_local long own = 100;
        static _Atomic int ended, cleaned;
        static int total, arrived, firsts;
        static void end(void *value) { ended++; }
        static void clean(void *value) { cleaned++; }
        static void first(void) { firsts++; pthread_key_create(&key, end); }
        static void *work(void *number) {
            pthread_once(&once, first);
            pthread_setspecific(key, &own);
            for (int i = 0; i < 10000; i++) { pthread_mutex_lock(&lock); total++; pthread_mutex_unlock(&lock);
                own++; }
            pthread_mutex_lock(&lock);
            arrived += pthread_equal(pthread_self(), threads[(long)number]) != 0;
            pthread_cond_broadcast(&changed);
            while (arrived < 8) pthread_cond_wait(&changed, &lock);
            pthread_mutex_unlock(&lock);
            pthread_cleanup_push(clean, 0);
            if ((long)number % 2) pthread_exit((void *)own);
            pthread_cleanup_pop(0);
            return (void *)own;
        }
    """
    body = """
        long sum = 0; void *result;
        for (long i = 0; i < 8; i++) pthread_create(threads + i, 0, work, (void *)i);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], &result), sum += (long)result;
        printf("%d %ld %ld %d %d %d", total, sum, own, firsts, ended, cleaned);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "80000 80800 100 1 8 4"


def test_any_thread_can_fork(mac):
    before = """
        static void one(void) { write(1, "1", 1); }
        static void two(void) { write(1, "2", 1); }
        static void in_child(void) { close(open(".", O_RDONLY)); write(1, "c", 1); }
        static int is_parent;
        static void in_parent(void) { is_parent = 1; }
        static void *work(void *unused) {
            struct stat status; int result;
            if (!fork()) exit(stat(".", &status) + is_parent + 9);
            wait(&result); printf(" %d %d", WEXITSTATUS(result), is_parent);
            return 0;
        }
    """
    body = """
        pthread_t thread; pthread_atfork(one, 0, in_child); pthread_atfork(two, in_parent, 0);
        pthread_create(&thread, 0, work, 0); pthread_join(thread, 0);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "21c 9 1"


def test_process_outlives_its_main_thread(mac):
    before = 'static void *work(void *unused) { usleep(20000); printf("late"); return 0; }'
    body = """
        pthread_t thread; pthread_attr_t attributes; pthread_attr_init(&attributes);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        pthread_attr_setstacksize(&attributes, 16384);
        pthread_create(&thread, &attributes, work, 0); pthread_exit(0);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "late"


@both_architectures
def test_kinds_of_lock_and_their_errors(mac):
    before = """
        #include <os/lock.h>
        static pthread_mutex_t nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER,
            strict = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER, made;
        static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
        static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
        static os_unfair_lock unfair;
    """
    body = """
        pthread_mutexattr_t kind; pthread_mutexattr_init(&kind);
        pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
        pthread_mutex_init(&made, &kind);
        pthread_mutex_lock(&nested), pthread_mutex_lock(&strict), pthread_mutex_lock(&made),
            pthread_rwlock_rdlock(&shared);
        os_unfair_lock_lock(&unfair);
        printf("%d %d %d ", pthread_mutex_trylock(&nested), pthread_mutex_trylock(&made),
            pthread_mutex_lock(&strict) == EDEADLK);
        printf("%d %d ", pthread_rwlock_trywrlock(&shared) == EBUSY, os_unfair_lock_trylock(&unfair));
        printf("%d", pthread_cond_timedwait(&never, &strict, &(struct timespec){1, 0}) == ETIMEDOUT);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "0 0 1 1 0 1"


@arm64_only
def test_emulator_refuses_a_second_thread_by_name(mac):
    result = mac.link(mac.c(main("pthread_t thread; pthread_create(&thread, 0, (void *)malloc, 0);"))).run()
    assert result.status == 127
    assert "_pthread_create is not provided" in result.stderr
