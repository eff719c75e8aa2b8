int main(int argc, char **argv) {
    umask(022);
    mkdir("folder", 0750);
    int fd = open("folder/file", O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0640);
    struct stat s;
    struct iovec parts[] = {{"ab", 2}, {"cde", 3}};
    writev(fd, parts, 2);
    fstat(fd, &s);
    printf("%d %lld %o %d %d\n", fd, (long long)s.st_size, s.st_mode, (int)s.st_nlink, fcntl(fd, F_GETFD));
    fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK);
    printf("%d\n",
           fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK) ^ (O_RDWR | O_APPEND | O_NONBLOCK));
    printf("%d ", open("folder/file", O_CREAT | O_EXCL, 0));
    printf("%d\n", errno == EEXIST);
    printf("%d ", rmdir("folder"));
    printf("%d %s\n", errno == ENOTEMPTY, strerror(errno));
    symlink("loop", "folder/loop");
    printf("%d ", stat("folder/loop", &s));
    printf("%d ", errno == ELOOP);
    getpid();
    close(dup(0));
    printf("%d\n", errno == ELOOP);
    fstatat(AT_FDCWD, "folder/loop", &s, AT_SYMLINK_NOFOLLOW);
    printf("%d\n", S_ISLNK(s.st_mode));
    struct timeval times[2];
    memset(times, 0xff, sizeof times);
    times[0].tv_sec = times[1].tv_sec = 1000000;
    times[0].tv_usec = times[1].tv_usec = 5;
    utimes("folder/file", times);
    stat("folder/file", &s);
    printf("%ld\n", (long)s.st_mtime);
    char *mapped = mmap(0, 5, PROT_READ, MAP_SHARED, fd, 0),
         *zeros = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    printf("%.5s %d\n", mapped, zeros[99999]);
    struct flock lock = {.l_type = F_WRLCK, .l_start = 1, .l_len = 2};
    fcntl(fd, F_SETLK, &lock);
    fflush(0);
    if (!fork()) {
        lock.l_len = 0;
        fcntl(fd, F_GETLK, &lock);
        printf("%d %d %d\n", lock.l_type == F_WRLCK, (int)lock.l_len, lock.l_pid == getppid());
        exit(0);
    }
    wait(0);
    DIR *folder = opendir("folder");
    int regular = 0, letters = 0;
    for (struct dirent *each; (each = readdir(folder));)
        regular += each->d_type == DT_REG, letters += strlen(each->d_name);
    printf("%d %d %d\n", regular, letters, unlinkat(dirfd(folder), "loop", 0));
    closedir(folder);
    char path[PATH_MAX];
    puts(strrchr(realpath("folder/../folder/file", path), '/'));
    int ends[2];
    pipe(ends);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    printf("%zd ", read(ends[0], path, 1));
    printf("%d\n", errno == EAGAIN);
    unlink("folder/file");
    printf("%d\n", unlinkat(AT_FDCWD, "folder", AT_REMOVEDIR));
}
