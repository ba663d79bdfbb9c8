/* debug_server FOLDER: a debuginfod server on loopback. It prints "ready PORT" and then each path asked for,
 * and answers /buildid/ID/KIND with FOLDER/ID/KIND. Without a folder it never answers. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "program.h"

static void answer(int client, const char *folder)
{
    char request[4096] = "", id[129], kind[16], path[4096];
    if (read(client, request, sizeof request - 1) <= 0 ||
        sscanf(request, "GET /buildid/%128[0-9a-f]/%15[a-z]", id, kind) != 2)
        return;
    dprintf(STDOUT_FILENO, "%s/%s\n", id, kind);
    while (!folder)
        pause();
    snprintf(path, sizeof path, "%s/%s/%s", folder, id, kind);
    const int fd = open(path, O_RDONLY);
    struct stat status = {0};
    dprintf(client, "HTTP/1.1 %s\r\n", fstat(fd, &status) == 0 ? "200 OK" : "404 Not Found");
    dprintf(client, "Content-Length: %lld\r\nConnection: close\r\n\r\n", (long long)status.st_size);
    while (sendfile(client, fd, NULL, 1 << 20) > 0)
        continue;
    close(fd);
}

int main(__attribute__((unused)) int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (void *)&address, size) != 0 || listen(server, 8) != 0 ||
        getsockname(server, (void *)&address, &size) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "ready %d\n", ntohs(address.sin_port));
    for (int client; (client = accept(server, NULL, NULL)) >= 0; close(client))
        answer(client, argv[1]);
    return 1;
}
