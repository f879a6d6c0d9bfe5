package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A network namespace, which needs no root: all of a test's are in one user namespace. It ends with its processes. */
public final class Namespace implements AutoCloseable {
    public final String address;
    private final List<Command> commands = new ArrayList<>();
    private final long pid;

    /** @param beside one whose user namespace it shares, or null for a new one */
    public Namespace(String address, Namespace beside) {
        // UCX finds the network devices in /sys.
        String[] hold = {"sh", "-c", "mount -t sysfs sysfs /sys && echo ready && exec sleep 600"};
        Command holder = beside == null
                ? Command.program(joined(List.of("unshare", "--map-root-user", "--net", "--mount"), hold))
                : Command.program(beside.inside(joined(List.of("unshare", "--net", "--mount"), hold)));
        commands.add(holder);
        Poll.eventually(() -> assertThat(holder.output()).isEqualTo("ready\n"));
        this.address = address;
        this.pid = holder.process().pid();
        shell("ip link set lo up && ip address add " + address + "/32 dev lo");
    }

    /** Joins the two by a cable of their own, whose ends both have the name {@code device}. */
    public void link(Namespace other, String device, String subnet) {
        shell("ip link add %s type veth peer name %1$s netns %d".formatted(device, other.pid));
        route(other, device, subnet + ".1", subnet + ".2");
        other.route(this, device, subnet + ".2", subnet + ".1");
    }

    private void route(Namespace to, String device, String own, String gateway) {
        shell("ip address add %s/24 dev %s && ip link set %2$s up && ip route add %s via %s"
                .formatted(own, device, to.address, gateway));
    }

    public String shell(String script) {
        return run("sh", "-c", script);
    }

    public String run(String... line) {
        try (Command command = Command.program(inside(line))) {
            assertThat(command.awaitExit()).as(command::output).isZero();
            return command.output();
        }
    }

    public Command start(String... line) {
        commands.add(Command.program(inside(line)));
        return commands.getLast();
    }

    private String[] inside(String... line) {
        return joined(
                List.of("nsenter", "--target=" + pid, "--user", "--net", "--mount", "--preserve-credentials"), line);
    }

    public static String[] joined(List<String> first, String... rest) {
        return Stream.concat(first.stream(), Stream.of(rest)).toArray(String[]::new);
    }

    @Override
    public void close() {
        commands.forEach(Command::close);
    }
}
