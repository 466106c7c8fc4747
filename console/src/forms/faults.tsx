import {
  createContext,
  type ReactNode,
  useCallback,
  useContext,
  useId,
  useLayoutEffect,
  useMemo,
  useState,
} from "react";
import { isWithin } from "./data";

export interface Fault {
  pointer: string;
  message: string;
  warning?: boolean;
}

type Claims = Record<string, string>;

const Claim = createContext<(id: string, pointer: string) => () => void>(() => () => {});
const Placed = createContext<(Fault & { owner?: string })[]>([]);

/** The control with the longest pointer that leads to the fault. */
export function ownerOf(fault: Fault, claims: Claims): string | undefined {
  const around = Object.entries(claims).filter(([, pointer]) => isWithin(fault.pointer, pointer));
  return around.sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
}

/** Shows each fault once: at the nearest control that is on the page, or else at the top. */
export function FaultScope({ faults, children }: { faults: Fault[]; children: ReactNode }) {
  const [claims, setClaims] = useState<Claims>({});
  const claim = useCallback((id: string, pointer: string) => {
    setClaims((held) => ({ ...held, [id]: pointer }));
    return () => setClaims(({ [id]: _, ...rest }) => rest);
  }, []);
  const placed = useMemo(
    () => faults.map((fault) => ({ ...fault, owner: ownerOf(fault, claims) })),
    [faults, claims],
  );
  return (
    <Claim value={claim}>
      <Placed value={placed}>
        <Messages faults={placed.filter((fault) => !fault.owner)} boxed />
        {children}
      </Placed>
    </Claim>
  );
}

export function useFaults(pointer: string | undefined): Fault[] {
  const id = useId();
  const claim = useContext(Claim);
  useLayoutEffect(() => (pointer ? claim(id, pointer) : undefined), [claim, id, pointer]);
  return useContext(Placed).filter((fault) => fault.owner === id);
}

export function useFaultWithin(pointers: string[]): boolean {
  return useContext(Placed).some((fault) => pointers.some((at) => isWithin(fault.pointer, at)));
}

export function Messages({ faults, id, boxed }: { faults: Fault[]; id?: string; boxed?: boolean }) {
  const distinct = new Map(faults.map((fault) => [fault.message, fault]));
  if (!distinct.size) return null;
  return (
    <div id={id} className={boxed ? "sf-faults sf-boxed" : "sf-faults"} role="alert">
      {[...distinct.values()].map(({ message, warning }) => (
        <p key={message} className={warning ? "sf-warning" : undefined}>
          {message}
        </p>
      ))}
    </div>
  );
}
